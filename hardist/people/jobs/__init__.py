"""People in video: their tracks as a cached stage, `poses`, and an answer for each person."""
