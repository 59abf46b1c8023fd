"""People in video: detection, pose estimation and tracking, and the jobs that answer for each person."""
