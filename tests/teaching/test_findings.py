"""What the user is told about a camera, for each way in which the teachers' evidence can fall short."""

import numpy as np
import pytest

from ifckt_ray.teaching.joining import join
from ifckt_ray.teaching.trust import DOUBTS, Finding, findings, sentences
from tests.teaching.sightings import LEFT, SETTINGS, box, said, spot

EVERYWHERE = np.ones((12, 12))
CROWD = [box(row, column, 0.6) for row in range(6) for column in range(6)]
CASES = {
    "two counters agree": (said(spot(1), spot(1), boxes=[]), []),
    "a counter and the detector agree": (said(spot(1), spot(0), boxes=[box()]), []),
    "each sees others": (said(spot(1), spot(6, 9, 9), boxes=[]), [Finding.BLIND]),
    "one counter's fixtures": (
        said(spot(1, 9, 9), spot(1, 9, 9) + spot(6), boxes=[], same_throughout=LEFT),
        [Finding.TOO_SHORT],
    ),
    "nobody": (said(spot(0), spot(0), boxes=[]), [Finding.NOBODY]),
    "empty seats": (said(spot(9), spot(9), boxes=[], same_for_hours=EVERYWHERE), [Finding.ONLY_SCENERY]),
    "a day": (said(spot(1, 9, 9), spot(1, 9, 9), same_for_hours=LEFT, same_throughout=LEFT), []),
    "the detector alone": (said(boxes=[box(confidence=0.99)]), []),
    "the detector alone, in doubt": (
        said(boxes=[box(confidence=0.99), *(box(9, column, 0.4) for column in range(0, 12, 2))]),
        [Finding.BLIND],
    ),
    "the detector alone, in a crowd": (said(boxes=CROWD), [Finding.CROWDED]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_finding(case):
    frame, expected = CASES[case]
    assert findings([frame] * 8, join([frame] * 8, SETTINGS), SETTINGS) == expected


def test_a_few_crowded_frames_get_advice_and_no_doubt():
    frames = [said(boxes=CROWD)] * 2 + [said(boxes=[box(confidence=0.99)])] * 6
    assert findings(frames, join(frames, SETTINGS), SETTINGS) == [Finding.SOME_CROWDED]
    assert Finding.SOME_CROWDED not in DOUBTS


def test_of_several_cameras_those_concerned_are_named():
    (sentence,) = sentences({"gate": [], "{roof}": [Finding.BLIND, Finding.TOO_SHORT]}, DOUBTS)
    assert "people of {roof}:" in sentence and "gate" not in sentence
