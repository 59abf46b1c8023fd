"""The colours that figures, pages and videos share."""

import colorsys

INK, MUTED, ACCENT, WRONG, PAPER = "#1c2430", "#697586", "#2457c5", "#c8432f", "#f4f6f9"
PALETTE = [ACCENT, "#e07b18", "#1d9a74", WRONG, "#8456c8", "#14a0c0", "#c9509b", "#8a8f1d", "#8c5a3c", MUTED]

_GOLDEN_TURN = 0.381966


def colour(number: int) -> str:
    """Pick `#rrggbb` for the action or person with that number. Neighbouring numbers get very different hues."""
    if number < len(PALETTE):
        return PALETTE[number]
    shares = colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, (0.3, 0.55)[number % 2], 0.6)
    return "#" + bytes(round(255 * share) for share in shares).hex()


def rgb(code: str) -> tuple[int, ...]:
    """Red, green and blue from 0 to 255."""
    return tuple(bytes.fromhex(code[1:]))
