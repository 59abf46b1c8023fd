"""The stages that fill the pages: their content, what they play, and drawn videos."""
