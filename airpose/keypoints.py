"""The names and order of the keypoints and size classes. Left and right are the pilot's."""

CENTRE_LINE = ("nose", "tail_cone", "fin_tip", "fin_root")
PAIRED = ("wing_tip", "wing_root_leading", "wing_root_trailing", "stabilizer_tip", "engine")
SIDES = ("left", "right")
KEYPOINTS = (*CENTRE_LINE, *(f"{side}_{part}" for part in PAIRED for side in SIDES))
SIZE_CLASSES = ("small", "medium", "large")

# Keypoint i of a mirrored image is keypoint MIRROR_ORDER[i] of the original.
MIRROR_ORDER = [index if name in CENTRE_LINE else index ^ 1 for index, name in enumerate(KEYPOINTS)]

SKELETON = (
    ("nose", "tail_cone"),
    ("fin_root", "fin_tip"),
    ("fin_tip", "tail_cone"),
    *((f"{side}_wing_root_{edge}", f"{side}_wing_tip") for side in SIDES for edge in ("leading", "trailing")),
    *((f"{side}_wing_root_leading", f"{side}_wing_root_trailing") for side in SIDES),
    ("left_stabilizer_tip", "right_stabilizer_tip"),
)
