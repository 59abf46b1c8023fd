"""From the features of a long recording to its timeline.

    features --cues--> networks --evidence--> semi-Markov search --> segments, each with a probability
            a piece at a time                 once, over the whole

Frames here are those of the features: for video, `video.fps` of them a second. A step is a few frames.
"""
