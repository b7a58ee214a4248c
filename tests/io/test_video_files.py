import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hpe_jax.io.span import Span
from hpe_jax.io.video import holds_video, numbered_frames, timed_frames

COUNT = 30
SCENE = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 40, 3), np.uint8), (200, 48))
FRAMES = [SCENE[:, 2 * n : 2 * n + 64].copy() for n in range(COUNT)]
KINDS = {
    "mp4": "libx264",
    "mkv": "libx264",
    "webm": "libvpx",
    "avi": "libx264",
    "flv": "libx264",
    "ts": "libx264",
    "m2ts": "mpeg2video",
    "mxf": "mpeg2video",
    "vob": "mpeg2video",
    "wmv": "wmv2",
    "h264": "libx264",
    "y4m": "rawvideo",
    "h265": "libx265",
    "nut": "ffv1",
    "live.webm": "libvpx",
}


OPTIONS = {"mp4": {"movflags": "faststart"}, "live.webm": {"live": "1"}}


def write(path, matrix=None, sound_seconds=0, **options):
    kind = path.name.partition(".")[2]
    options |= OPTIONS.get(kind, {})
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream(KINDS[kind], 25, {"x265-params": "log-level=none"})
        stream.height, stream.width = FRAMES[0].shape[:2]
        if matrix is not None:
            (a, b), (c, d) = np.multiply(matrix, 2**16).astype(int).tolist()
            stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 2**30])
        if sound_seconds:
            sound = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, 8000 * sound_seconds), "f4"), "fltp", "mono"
            )
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence) + sound.encode())
        for number, pixels in enumerate(FRAMES):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def nearest(image):
    return int(np.abs(np.array(FRAMES, int) - image).mean((1, 2, 3)).argmin())


@pytest.mark.parametrize("kind", KINDS)
def test_any_container_gives_its_frames_in_order_at_their_times(tmp_path, kind):
    path = write(tmp_path / f"a.{kind}").rename(tmp_path / os.fsdecode(b"caf\xe9"))
    times, images = zip(*timed_frames(path), strict=True)
    assert holds_video(path, in_folder=True) and [*map(nearest, images)] == [*range(COUNT)]
    assert_allclose(times, np.arange(COUNT) / 25, atol=1e-3)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("h264", "h265")])
def test_a_file_that_is_cut_short_gives_its_frames_and_then_says_so(tmp_path, kind):
    path, frames = write(tmp_path / f"a.{kind}"), []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(ValueError, match=f"a.{kind}: .*cut short"):
        frames.extend(timed_frames(path))
    assert 2 < len(frames) <= COUNT


def test_raw_h265_is_cut_short_if_it_ends_within_a_frame_or_in_zeros(tmp_path):
    whole = (path := write(tmp_path / "a.h265")).read_bytes()
    with av.open(str(path)) as container:
        packet = max([*container.demux()][5:], key=lambda packet: packet.size)
    path.write_bytes(whole[: packet.pos + packet.size])
    assert 5 < len([*timed_frames(path)]) <= COUNT
    for content in (whole[: packet.pos + packet.size // 2], whole[: packet.pos] + bytes(2000)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="cut short"):
            [*timed_frames(path)]


@pytest.mark.parametrize("program", [{}, {"mpegts_service_id": "5", "mpegts_pmt_start_pid": "99"}])
def test_a_second_part_in_another_stream_is_not_dropped_unsaid(tmp_path, program):
    second = write(tmp_path / "b.ts", mpegts_start_pid="300", **program).read_bytes()
    (path := write(tmp_path / "a.ts")).write_bytes(path.read_bytes() + second)
    with pytest.raises(ValueError, match=f"another stream after {COUNT} frames"):
        [*timed_frames(path)]


@pytest.mark.parametrize("kind", ["mp4", "mkv", "flv"])
def test_a_longer_sound_track_is_no_sign_of_a_cut(tmp_path, kind):
    assert len([*timed_frames(write(tmp_path / f"a.{kind}", sound_seconds=3))]) == COUNT


def test_time_goes_on_where_the_clock_restarts(tmp_path):
    path = write(tmp_path / "a.ts")
    path.write_bytes(path.read_bytes() * 2)
    assert_allclose([time for time, _ in timed_frames(path)], np.arange(2 * COUNT) / 25)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_the_whole_display_matrix_applies(tmp_path, quarters, is_mirrored):
    matrix = np.linalg.matrix_power([[0, -1], [1, 0]], quarters) * (-1 if is_mirrored else 1, 1)
    _, plain = next(timed_frames(write(tmp_path / "plain.mp4")))
    _, shown = next(timed_frames(write(tmp_path / "a.mp4", matrix)))
    assert (shown == np.rot90(plain, quarters)[:, :: -1 if is_mirrored else 1]).all()


def test_text_and_stills_in_a_folder_are_no_videos(tmp_path):
    (tmp_path / "notes.txt").write_text("A line of notes.\n" * 200)
    cv2.imwrite(str(tmp_path / "a.ras"), SCENE)
    assert not any(holds_video(path, in_folder=True) for path in tmp_path.iterdir())


def test_a_span_keeps_the_numbers_and_times_of_the_whole(tmp_path):
    path = write(tmp_path / "a.mkv")
    frames = [(n, t, nearest(image)) for n, t, image in numbered_frames(path, Span(0.2, 0.68, 4))]
    assert frames == [(5, 0.2, 5), (9, 0.36, 9), (13, 0.52, 13)]
    with pytest.raises(ValueError, match="no frame from 5 s"):
        next(numbered_frames(path, Span(5)))


def test_a_url_is_read_and_its_password_is_not_repeated(tmp_path):
    write(tmp_path / "a.ts")
    (tmp_path / "list.m3u8").write_text(
        f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nfile://{tmp_path}/a.ts\n#EXT-X-ENDLIST\n"
    )
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        site = f"http://ann:secret@127.0.0.1:{web.server_port}"
        assert len([*timed_frames(f"{site}/a.ts")]) == COUNT
        for name in ("absent.ts", "list.m3u8"):
            with pytest.raises(ValueError, match=f"^http://127.0.0.1:.*/{name}: .*cannot be read"):
                next(timed_frames(f"{site}/{name}"))
        web.shutdown()
