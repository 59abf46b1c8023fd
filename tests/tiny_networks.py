"""Folders of small untrained models, as transformers saves them."""

import json
import string

import pytest

TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = TINY | {"image_size": 32, "patch_size": 16}
SIZE = {"height": 32, "width": 32}
NORMALISED = {"do_normalize": True, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def save_tiny(family, folder):
    """Returns the folder."""
    pytest.importorskip("torch")
    pytest.importorskip("PIL")
    t = pytest.importorskip("transformers")
    t.set_seed(0)
    for part in globals()[f"_{family}"](t):
        if isinstance(part, tuple):
            (folder / part[0]).write_text(json.dumps(part[1]))
        else:
            part.save_pretrained(folder)
    return folder


def _vit(t):
    return t.ViTForImageClassification(t.ViTConfig(**VISION)), t.ViTImageProcessorPil(size=SIZE)


def _resnet(t):
    model = t.ResNetModel(t.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1]))
    return model, t.ConvNextImageProcessorPil(size={"shortest_edge": 32}, crop_pct=0.875)


def _videomae(t):
    return t.VideoMAEModel(t.VideoMAEConfig(num_frames=6, **VISION)), _video_processor(t)


def _vit_mae(t):
    return t.ViTMAEModel(t.ViTMAEConfig(**VISION)), t.ViTImageProcessorPil(size=SIZE)


def _dinov3(t):
    """Its processor needs torchvision, so the file is written here."""
    settings = {"image_processor_type": "DINOv3ViTImageProcessorFast", "size": SIZE, "crop_size": None, "resample": 2}
    return t.DINOv3ViTModel(t.DINOv3ViTConfig(**VISION)), ("preprocessor_config.json", settings | NORMALISED)


def _vjepa2(t):
    """Its processor needs torchvision, so the file is written here."""
    predictor = {"pred_hidden_size": 16, "pred_num_attention_heads": 2, "pred_num_hidden_layers": 1}
    config = t.VJEPA2Config(crop_size=32, hidden_size=16, num_attention_heads=2, num_hidden_layers=1, **predictor)
    settings = {"video_processor_type": "VJEPA2VideoProcessor", "size": {"shortest_edge": 36}, "crop_size": SIZE}
    return t.VJEPA2Model(config), ("video_preprocessor_config.json", settings | NORMALISED | {"do_center_crop": True})


def _siglip2(t):
    """NaFlex."""
    vision = TINY | {"num_patches": 4, "patch_size": 16}
    model = t.Siglip2Model(t.Siglip2Config(text_config=_text(), vision_config=vision))
    return model, t.Siglip2ImageProcessorPil(max_num_patches=6), _tokenizer(t)


def _siglip(t):
    model = t.SiglipModel(t.SiglipConfig(text_config=_text(), vision_config=VISION))
    return model, t.SiglipImageProcessorPil(size=SIZE), _tokenizer(t)


def _clip(t):
    model = t.CLIPModel(t.CLIPConfig(text_config=_text(), vision_config=VISION, projection_dim=8))
    return model, t.CLIPProcessor(t.CLIPImageProcessorPil(size=32, crop_size=SIZE), _tokenizer(t))


def _xclip(t):
    integration = {"mit_hidden_size": 8, "mit_intermediate_size": 8, "mit_num_attention_heads": 2, "num_frames": 4}
    config = t.XCLIPConfig(text_config=_text(), vision_config=VISION | integration, projection_dim=8, prompt_layers=1)
    return t.XCLIPModel(config), t.XCLIPProcessor(_video_processor(t), _tokenizer(t))


def _video_processor(t):
    return t.VideoMAEImageProcessorPil(size=32, crop_size=SIZE)


_LETTERS = [letter + end for letter in string.ascii_lowercase + ":" for end in ("", "</w>")]
_VOCABULARY = {token: number for number, token in enumerate([*_LETTERS, "<|startoftext|>", "<|endoftext|>"])}


def _text():
    last = len(_VOCABULARY) - 1
    special = {"bos_token_id": last - 1, "eos_token_id": last, "pad_token_id": last}
    return TINY | special | {"vocab_size": last + 1, "max_position_embeddings": 64}


def _tokenizer(t):
    return t.CLIPTokenizer(vocab=_VOCABULARY, merges=[])
