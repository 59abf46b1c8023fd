"""People in video: BlazePose's two networks, and the tracker that is built on them."""
