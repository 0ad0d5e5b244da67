"""``predict --report``: counts over time, by camera and zone, as one self-contained page.

Its memory and its size depend on the number of cameras and zones, and not on the number of frames.
"""

from ifckt_ray.report.counts.gallery import frames_to_show as frames_to_show
from ifckt_ray.report.counts.page import CountsPage as CountsPage
from ifckt_ray.report.counts.writing import PageFile as PageFile
