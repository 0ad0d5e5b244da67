"""The readers, one for each layout. `ingest/layout.py` chooses between them."""

from ifckt_ray.data.ingest.readers import (
    cclabeler,
    coco,
    counts_csv,
    counts_table,
    cvat,
    density_h5,
    folder,
    gcc,
    jhu_crowd,
    label_studio,
    labelme,
    makesense,
    mall,
    mat,
    npy,
    nwpu_crowd,
    odgt,
    points_csv,
    points_table,
    points_txt,
    shanghaitech,
    ucf_cc_50,
    ucf_qnrf,
    via,
    voc,
    worldexpo,
    yolo,
)
from ifckt_ray.data.ingest.readers.base import Reader

# A label file belongs to the first reader that claims it. Of two that label as many images, the first is preferred.
_BENCHMARKS = (shanghaitech, mall, gcc, worldexpo, ucf_qnrf, ucf_cc_50, jhu_crowd, nwpu_crowd)
_TOOLS = (coco, cvat, label_studio, via, makesense, odgt, labelme, cclabeler, voc)
_PLAIN = (points_table, mat, npy, points_txt, yolo)
_COUNTS = (counts_csv, counts_table, density_h5)
_ORDER = (points_csv, *_BENCHMARKS, *_TOOLS, *_PLAIN, *_COUNTS, folder)
READERS: dict[str, Reader] = {module.READER.name: module.READER for module in _ORDER}
