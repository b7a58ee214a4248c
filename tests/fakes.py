"""Small files in each dataset's format, and a network that compiles at once."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import scipy.io
from flax import nnx
from scipy.spatial.transform import Rotation

from hpe_jax.geometry.face68 import reference_head


def pose(yaw, pitch=0.0, roll=0.0):
    """The matrix of angles in the 300W-LP convention, by SciPy."""
    return Rotation.from_euler("XYZ", [-pitch, yaw, roll], degrees=True).as_matrix()


def face(rotation, scale=30.0, centre=(60, 60, 0)):
    return scale * reference_head() @ rotation.mT + centre


def write_picture(path, size=(120, 120), seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    blotches = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    cv2.imwrite(str(path), cv2.resize(blotches, size))
    return path


def write_table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows] if header else rows)
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _pose_para(yaw, pitch, roll):
    return np.array([[*np.radians([pitch, yaw, roll]), 0, 0, 0, 30]], np.float32)


def write_aflw2000(root, angles=((10, 5, -3), (-60, 20, 15), (30, 120, 0))):
    for number, ypr in enumerate(angles):
        write_picture(root / f"image{number:05}.jpg", seed=number)
        variables = {
            "Pose_Para": _pose_para(*ypr),
            "pt2d": np.array([[-1, 40, 80], [-1, 45, 90]], np.int16),
            "pt3d_68": (face(pose(*ypr)) * (1, 1, -1)).T,
        }
        scipy.io.savemat(root / f"image{number:05}.mat", variables)
    return root


def write_300w_lp(root, photos=3, yaws=(5, 40, 80)):
    (root / "landmarks/AFW").mkdir(parents=True)
    for photo in range(photos):
        for view, yaw in enumerate(yaws):
            name = f"AFW_{photo} _1_{view}"
            points = face(pose(yaw, 10, photo), centre=(50, 60, 0))[:, :2]
            scipy.io.savemat(root / f"landmarks/AFW/{name}_pts.mat", {"pts_3d": points})
            for folder, sign in (("AFW", 1), ("AFW_Flip", -1)):
                write_picture(root / folder / f"{name}.jpg", seed=view)
                para = _pose_para(sign * yaw, 10, sign * photo)
                scipy.io.savemat(root / folder / f"{name}.mat", {"Pose_Para": para})
    return root


BIWI_CAMERA_TURN = Rotation.from_euler("xy", [1.0, -0.8], degrees=True).as_matrix()


def biwi_pose(video, frame):
    return pose(3 * video - 30, 5 * frame, -2)


def write_biwi(root, videos=range(1, 25), frames=(3, 4)):
    def lines(rows):
        return "".join(" ".join(f"{x:.6g}" for x in row) + " \r\n" for row in rows) + "\r\n"

    intrinsics = [[130, 0, 80], [0, 130, 60], [0, 0, 1]]
    for video in videos:
        folder = root / f"hpdb/{video:02}"
        for frame in frames:
            write_picture(folder / f"frame_{frame:05}_rgb.png", (160, 120), video)
            text = lines(biwi_pose(video, frame)) + lines([[100, -50, 900]])
            (folder / f"frame_{frame:05}_pose.txt").write_text(text)
        blocks = (intrinsics, [[0] * 4], BIWI_CAMERA_TURN, [[-25, 0, 0]], [[160, 120]])
        (folder / "rgb.cal").write_text("".join(map(lines, blocks)))
    return root


def write_panoptic(folder, people, frames=(2, 5), video=False, bodies=()):
    """`people` are (rotation, centre in cm). Camera 0 looks along +z and camera 1 along -z."""
    cameras = [
        {"panel": panel, "node": node, "K": [[400, 0, 160], [0, 400, 120], [0, 0, 1]]}
        | {"distCoef": [-0.2, 0.1, 0, 0, 0], "R": pose(yaw).tolist(), "t": [[0], [0], [200]]}
        for panel, node, yaw in ((0, 0, 0), (0, 1, 180), (1, 0, 90))
    ]
    for name in ("hdFace3d", "hdPose3d_stage1_coco19", "hdVideos"):
        (folder / name).mkdir(parents=True)
    (folder / f"calibration_{folder.name}.json").write_text(json.dumps({"cameras": cameras}))
    faces = [
        np.vstack([face(rotation, 9, centre), np.zeros((2, 3))]) for rotation, centre in people
    ]
    entries = [
        {"id": number, "face70": {"landmarks": points.ravel().tolist(), "averageScore": [0.8] * 70}}
        for number, points in [*enumerate(faces), (-1, faces[0])]
    ]
    skeletons = [{"id": 9, "joints19": np.ravel(joints).tolist()} for joints in bodies]
    for frame in frames:
        (folder / f"hdFace3d/faceRecon3D_hd{frame:08}.json").write_text(
            json.dumps({"people": entries})
        )
        body_file = folder / f"hdPose3d_stage1_coco19/body3DScene_{frame:08}.json"
        body_file.write_text(json.dumps({"bodies": skeletons}))
    for camera in ("00_00", "00_01"):
        if video:
            _write_counting_video(folder / f"hdVideos/hd_{camera}.mp4", max(frames) + 2)
        else:
            for frame in frames:
                write_picture(
                    folder / f"hdImgs/{camera}/{camera}_{frame:08}.jpg", (320, 240), frame
                )
    return folder


def _write_counting_video(path, length):
    """Frame n is grey 20·n, below a white stripe."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, width=320, height=240)
        for number in range(length):
            image = np.full((240, 320, 3), 20 * number % 200, np.uint8)
            image[:24] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


class TinyNet(nnx.Module):
    """Has all the kinds of state that a network can have."""

    def __init__(self, seed=0):
        rngs = nnx.Rngs(seed)
        self.conv = nnx.Conv(3, 16, (4, 4), 4, use_bias=False, rngs=rngs)
        self.norm = nnx.BatchNorm(16, momentum=0.9, rngs=rngs)
        self.dropout = nnx.Dropout(0.05, rngs=rngs)
        self.head = nnx.Linear(16 * 16, 6, rngs=rngs)

    def __call__(self, images):
        x = nnx.relu(self.norm(self.conv(images)))
        x = x.reshape(len(x), 4, x.shape[1] // 4, 4, -1, 16).mean((2, 4))
        return self.head(self.dropout(x.reshape(len(x), -1)))


TINY = {"image_size": 16, "batch_size": 16, "learning_rate": 0.01}


# A layout that compiles quickly.
FEW_POINTS = Path(__file__).with_name("few_points.json")
WITHOUT_TORCH = Path(__file__).with_name("without_torch")
SAMPLE = Path(__file__).parents[1] / "docs/sample.jpg"
SAMPLE_YAWS = (-30, 75, 160)
SAMPLE_CENTRES = ((200, 200), (480, 200), (760, 200))


def write_video(path, frames, times=None, turn_deg=0):
    """H.264, stored turned by `turn_deg` with the metadata that turns it back, as phones do."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", options={"preset": "ultrafast", "crf": "15"})
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.height, stream.width, _ = np.rot90(frames[0], -turn_deg // 90).shape
        if turn_deg:
            stream.set_display_rotation(turn_deg)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.rot90(pixels, -turn_deg // 90).copy(), "rgb24")
            frame.pts = round(1000 * (number / 25 if times is None else times[number]))
            frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
