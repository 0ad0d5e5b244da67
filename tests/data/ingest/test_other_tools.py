"""The tables of VIA, Fiji and makesense.ai, and the rows that YOLO's tracker writes."""

import pytest

from tests.data.ingest.folders import HEADS, ONE, TWO, yolo

ROWS = [(name, x, y) for name, points in zip(("a.jpg", "b.jpg"), HEADS, strict=True) for x, y in points]
VIA = "filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes\n"
VIA += "".join(f'{name},9,"{{}}",1,0,"{{""name"":""point"",""cx"":{x},""cy"":{y}}}","{{}}"\n' for name, x, y in ROWS)
MAKESENSE = "".join(f"head,{x},{y},{name},64,48\n" for name, x, y in ROWS)
BOXES = "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"


def fiji(points):
    return " ,Area,Mean,X,Y\n" + "".join(f"{n},0,120,{x}.000,{y}.000\n" for n, (x, y) in enumerate(points, 1))


FILES = {
    "via": {"export.csv": VIA},
    "via 1": {"export.csv": f"#{VIA}"},
    "makesense": {"labels_site_2024.csv": MAKESENSE},
    "makesense, resaved": {"labels.csv": "\ufeff" + MAKESENSE.replace(",", ";").replace("\n", "\r\n")},
    "makesense, from pandas": {"labels.csv": MAKESENSE.replace("64,48", "64.0,48.0")},
    "makesense, resized": {"l.csv": "".join(f"head,{2 * x},{2 * y},{name},128,96\n" for name, x, y in ROWS)},
    "makesense, boxes": {"l.csv": BOXES + "".join(f"head,{x - 2},{y - 2},4,4,{name},64,48\n" for name, x, y in ROWS)},
    "fiji": {"a.csv": fiji(ONE), "b.txt": fiji(TWO).replace(",", "\t")},
    "fiji, all in one": {
        "Results.csv": " ,Label,X,Y\n" + "".join(f"1,{name}:0001-02,{x},{y}\n" for name, x, y in ROWS)
    },
    "tracker": {"a.txt": yolo(ONE).replace("\n", " 0.9 1\n"), "b.txt": yolo(TWO).replace("\n", " 1 37\n")},
}


@pytest.mark.parametrize("tool", FILES)
def test_each_gives_its_heads(read, tool):
    found = read(["a.jpg", "b.jpg"], FILES[tool])
    assert found.heads == HEADS and not found.warnings


def test_a_trackers_id_is_no_part_of_an_outline_or_a_skeleton(read):
    outline = "0 0.25 0.25 0.3125 0.25 0.3125 0.375 0.25 0.375 0.9 37\n"
    assert read(["a.jpg"], {"a.txt": outline}).heads == [[[18, 15]]]
    pose = {"a.txt": "0 0.5 0.5 0.2 0.2 0.25 0.25 0.8 0.9 1\n", "data.yaml": "names: [head]\nkpt_shape: [1, 3]"}
    assert read(["a.jpg"], pose).heads == [[[16, 12]]]


def test_an_image_without_regions_is_empty_and_a_broken_row_is_named(read, refused):
    assert read(["a.jpg", "b.jpg", "c.jpg"], {"via.csv": VIA + 'c.jpg,9,"{}",0,0,"{}","{}"'}).heads == [*HEADS, []]
    refused("line 7 is not JSON", ["a.jpg", "b.jpg"], {"via.csv": VIA + 'b.jpg,9,"{}",0,0,"{name","{}"'})
    refused("line 6: a number is missing", ["a.jpg", "b.jpg"], {"l.csv": MAKESENSE + "head,,3,b.jpg,64,48"})
    refused("a triangle", ["a.jpg"], {"a.txt": "0 0.1 0.1 0.2 0.1 0.15 0.3"})
