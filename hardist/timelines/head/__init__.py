"""From the features of a long recording to its timeline.

    features --cues--> networks --evidence--> semi-Markov search --> segments, each with a probability
            a piece at a time                 once, over the whole

That is the frame head (`frame_head`, learnt in `training`). A model without one finds its timeline with its clip
classifier (`sliding_windows`). Both are a `Segmenter`.

Frames here are those of the features: for video, `video.fps` of them a second. A step is a few frames, and a window
is a stretch that is scored as a clip. A piece is a stretch that is worked on at once, and an excerpt one that is
learnt from. A bout is labelled, and a segment is found.
"""
