"""UCF_CC_50 (Idrees et al., CVPR 2013): ``1.jpg`` beside ``1_ann.mat``.

It is published without splits. Folders named train, val and test define them, such as for a cross-validation fold.
"""

from ifckt_ray.data.ingest.readers import ucf

READER = ucf.reader("ucf-cc-50", prefix="")
