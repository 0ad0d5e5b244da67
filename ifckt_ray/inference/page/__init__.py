"""``predict --report``: counts over time, by camera and zone, as one self-contained page.

Its size depends on the number of cameras and zones, and not on the number of frames.
"""
