"""UCF-QNRF (Idrees et al., ECCV 2018): ``{Train,Test}/img_0001.jpg`` beside ``img_0001_ann.mat``."""

from ifckt_ray.data.ingest.readers import ucf

READER = ucf.reader("ucf-qnrf", prefix="img_")
