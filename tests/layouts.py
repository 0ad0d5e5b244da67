"""The same four images and their points, written in every layout."""

import json
from functools import partial

import h5py
import numpy as np
from scipy.io import savemat

from tests.helpers import picture

TRAIN = [[[10.5, 20.0], [63.0, 1.0], [64.0, 48.0], [70.0, 5.0], [3.0, 4.0]], [], [[7.0, 9.0]]]
TEST = [[[1.5, 2.0], [30.0, 40.0]]]
NUMBERED = [("train", n, points) for n, points in enumerate(TRAIN, 1)] + [("test", 1, TEST[0])]


def struct(**fields):
    return {name: np.array(value, dtype=float).reshape(-1, 2) for name, value in fields.items()}


def write_images(root):
    for split, n, _ in NUMBERED:
        picture(root / f"{split}/camera/{n}.jpg", seed=n)


def write_points_csv(root):
    write_images(root)
    rows = [f"{split}/camera/{n}.jpg,{x},{y}" for split, n, points in NUMBERED for x, y in points or [("", "")]]
    (root / "points.csv").write_text("\n".join(["image,x,y", *rows]))


def write_makesense(root):
    write_points_csv(root)
    rows = [line.split(",") for line in (root / "points.csv").read_text().splitlines()[1:]]
    (root / "points.csv").rename(root / "labels.csv").write_text(
        "".join(f"head,{x},{y},{name},64,48\n" for name, x, y in rows)
    )


def write_counts_csv(root):
    write_images(root)
    rows = [f"{split}/camera/{n}.jpg,{len(points)}" for split, n, points in NUMBERED]
    (root / "counts.csv").write_text("\n".join(["image,count", *rows]))


def write_shanghaitech(root, labels="ground_truth"):
    for split, n, points in NUMBERED:
        picture(root / f"{split}_data/images/IMG_{n}.jpg", seed=n)
        (root / f"{split}_data/{labels}").mkdir(exist_ok=True)
        info = np.array([struct(location=points) | {"number": len(points)}], dtype=object)
        savemat(root / f"{split}_data/{labels}/GT_IMG_{n}.mat", {"image_info": info})


def write_mall(root):
    frames = [struct(loc=[])] * 801
    for split, n, points in NUMBERED:
        number = n if split == "train" else 800 + n
        picture(root / f"frames/seq_{number:06d}.jpg", seed=n)
        frames[number - 1] = struct(loc=points)
    savemat(root / "mall_gt.mat", {"frame": np.array(frames, dtype=object)})


def write_ucf(root, stem="{Split}/img_{n:04}"):
    for split, n, points in NUMBERED:
        name = stem.format(Split=split.title(), n=n)
        picture(root / f"{name}.jpg", seed=n)
        savemat(root / f"{name}_ann.mat", struct(annPoints=points))


def write_jhu_crowd(root):
    for split, n, points in NUMBERED:
        picture(root / f"{split}/images/{n:04}.jpg", seed=n)
        (root / f"{split}/gt").mkdir(exist_ok=True)
        (root / f"{split}/gt/{n:04}.txt").write_text("".join(f"{x} {y} 8 9 1 0\n" for x, y in points))
        (root / f"{split}/image_labels.txt").touch()


def write_nwpu_crowd(root, folder="images"):
    (root / "mats").mkdir(parents=True)
    for number, (split, n, points) in enumerate(NUMBERED, 1):
        picture(root / f"{folder.format(number)}/{number:04}.jpg", seed=n)
        savemat(root / f"mats/{number:04}.mat", struct(annPoints=points))
        with (root / f"{split}.txt").open("a") as listed:
            listed.write(f"{number:04} 1 1\n")


def write_gcc(root, kind="json"):
    """Stamps repeat between scenes, and points are (row, column)."""
    (root / "txt_list").mkdir(parents=True)
    for number, (split, n, points) in enumerate(NUMBERED):
        scene, turned = root / f"scene_00_{number}", [[y, x] for x, y in points]
        picture(scene / f"pngs/15360{n}.png", seed=n)
        (scene / f"{kind}s").mkdir()
        if kind == "json":
            (scene / f"jsons/15360{n}.json").write_text(json.dumps({"image_info": turned, "weather": 1}))
        else:
            savemat(scene / f"mats/15360{n}.mat", {"image_info": struct(location=turned)})
        other = "test" if n == 1 else "train"
        for name in (f"{split}_list.txt", f"cross_camera_{other}_list.txt"):
            with (root / "txt_list" / name).open("a") as listed:
                listed.write(f"1 12 1 /performed_bak_lite/{scene.name} 15360{n} {len(points)}\n")


def write_worldexpo(root, corners=((0, 0), (64, 0), (64, 48), (0, 48))):
    for split, n, points in NUMBERED:
        scene = f"10420{min(n, 2)}"
        picture(root / f"{split}_frame/{scene if split == 'test' else ''}/{scene}_A-0.split.{n}.jpg", seed=n)
        (labels := root / f"{split}_label/{scene}").mkdir(parents=True, exist_ok=True)
        savemat(labels / f"{scene}_A-0.split.{n}.mat", struct(point_position=points))
        x, y = np.array(corners, dtype=float).T[..., None]
        savemat(labels / "roi.mat", {"maskVerticesXCoordinates": x, "maskVerticesYCoordinates": y})


def write_coco(root):
    write_images(root)
    images = [
        {"id": i, "file_name": f"{s}/camera/{n}.jpg", "width": 64, "height": 48} for i, (s, n, _) in enumerate(NUMBERED)
    ]
    heads = [(i, x, y) for i, (_, _, points) in enumerate(NUMBERED) for x, y in points]
    annotations = [
        {"image_id": i, "category_id": 1}
        | ({"keypoints": [x, y, 2], "bbox": [0, 0, 9, 9]} if k % 2 else {"bbox": [x - 2, y - 3, 4, 6]})
        for k, (i, x, y) in enumerate(heads)
    ]
    document = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "head"}]}
    (root / "instances_default.json").write_text(json.dumps(document))


def write_cvat(root):
    write_images(root)
    images = [
        f'<image name="{split}/camera/{n}.jpg" width="64" height="48">'
        + "".join(
            f'<points label="p" points="{";".join(f"{x},{y}" for x, y in part)}"/>'
            for part in (points[:2], points[2:])
            if part
        )
        + "</image>"
        for split, n, points in NUMBERED
    ]
    (root / "annotations.xml").write_text(
        "\n".join(['<?xml version="1.0" encoding="utf-8"?>', "<annotations>", *images, "</annotations>"])
    )


def studio_task(address, points):
    values = [{"x": x / 64 * 100, "y": y / 48 * 100, "width": 0.5, "keypointlabels": ["Head"]} for x, y in points]
    result = [{"type": "keypointlabels", "original_width": 64, "original_height": 48, "value": v} for v in values]
    return {"data": {"img": address}, "annotations": [{"result": result, "was_cancelled": False}]}


def write_label_studio(root):
    write_images(root)
    tasks = [studio_task(f"/data/local-files/?d=set/{split}/camera/{n}.jpg", points) for split, n, points in NUMBERED]
    (root / "project-1.json").write_text(json.dumps(tasks))


def write_each(root, name, content):
    """A label file for each image, named by a pattern."""
    write_images(root)
    for split, n, points in NUMBERED:
        (file := root / name.format(split=split, n=n)).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(written := content(points), str):
            file.write_text(written)
        else:
            written(file)


def labelme(*shapes, image="", size=(64, 48)):
    """A shape is (label, type, points)."""
    listed = [
        {"label": label, "shape_type": kind, "points": points, "group_id": None} for label, kind, points in shapes
    ]
    return json.dumps({"shapes": listed, "imagePath": image, "imageWidth": size[0], "imageHeight": size[1]})


def voc(*boxes, image=""):
    """A box is (name, xmin, ymin, xmax, ymax)."""
    one = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    size = "<size><width>64</width><height>48</height></size>"
    return f"<annotation><filename>{image}</filename>{size}{''.join(one.format(*box) for box in boxes)}</annotation>"


def write_labelme(root):
    write_each(root, "{split}/camera/{n}.json", lambda points: labelme(*(("head", "point", [p]) for p in points)))


def write_cclabeler(root):
    def content(points):
        boxes = [{"x1": x - 2, "y1": y - 2, "x2": x + 2, "y2": y + 2} for x, y in points[2:]]
        return json.dumps(
            {"human_num": len(points), "boxes": boxes, "points": [{"x": x, "y": y} for x, y in points[:2]]}
        )

    write_each(root, "{split}/jsons/{n}.json", content)


def write_voc(root):
    write_each(
        root, "Annotations/{split}/{n}.xml", lambda ps: voc(*(("person", x - 2, y - 2, x + 2, y + 2) for x, y in ps))
    )


def write_yolo(root):
    write_each(
        root, "labels/{split}/camera/{n}.txt", lambda ps: "".join(f"1 {x / 64} {y / 48} 0.1 0.1\n" for x, y in ps)
    )
    (root / "data.yaml").write_text("names:\n  0: bag\n  1: head\n")


def write_points_txt(root):
    write_each(root, "{split}/camera/{n}.txt", lambda points: "".join(f"{x} {y}\n" for x, y in points))


def write_npy(root):
    write_each(root, "{split}/camera/{n}.npy", lambda points: partial(np.save, arr=[[*p, 9] for p in points]))


def write_mat(root):
    write_each(root, "{split}/gt/GT_{n}.mat", lambda points: partial(savemat, mdict=struct(points=points)))


def write_density_h5(root):
    def save(file, people):
        with h5py.File(file, "w") as stored:
            stored["density"] = np.full((48, 64), 0.98 * people / (48 * 64), np.float32)

    write_each(root, "{split}/ground_truth/{n}.h5", lambda points: partial(save, people=len(points)))


def write_via(root):
    write_images(root)
    images = {
        f"{split}{n}": {
            "filename": f"{split}/camera/{n}.jpg",
            "regions": [{"shape_attributes": {"name": "point", "cx": x, "cy": y}} for x, y in points],
        }
        for split, n, points in NUMBERED
    }
    (root / "via_export.json").write_text(json.dumps(images))


def write_odgt(root):
    write_images(root)
    for split, n, points in NUMBERED:
        people = [{"tag": "person", "hbox": [x - 2, y - 2, 4, 4], "fbox": [x - 4, y - 2, 8, 30]} for x, y in points]
        with (root / f"annotation_{split}.odgt").open("a") as file:
            file.write(json.dumps({"ID": str(n), "gtboxes": people}) + "\n")


def renamed(write, old, new):
    return lambda root: write(root) or (root / old).rename(root / new)


WRITERS = {"images": write_images, "points-csv": write_points_csv, "shanghaitech": write_shanghaitech}
WRITERS |= {"mall": write_mall, "counts-csv": write_counts_csv, "ucf-qnrf": write_ucf, "jhu-crowd": write_jhu_crowd}
WRITERS |= {"ucf-cc-50": lambda root: write_ucf(root, "{Split}/{n}"), "nwpu-crowd": write_nwpu_crowd}
WRITERS |= {"gcc": write_gcc, "worldexpo": write_worldexpo}
WRITERS |= {"coco": write_coco, "cvat": write_cvat, "label-studio": write_label_studio}
WRITERS |= {"labelme": write_labelme, "cclabeler": write_cclabeler, "voc": write_voc, "yolo": write_yolo}
WRITERS |= {"points-txt": write_points_txt, "npy": write_npy, "mat": write_mat, "density-h5": write_density_h5}
WRITERS |= {"via": write_via, "makesense": write_makesense, "odgt": write_odgt}
WRITERS |= {"points-table": renamed(write_points_csv, "points.csv", "heads.csv")}
WRITERS |= {"counts-table": renamed(write_counts_csv, "counts.csv", "labels.csv")}
