"""Boxes, crops, cameras and landmarks, in NumPy.

Pixel coordinates are continuous: the top left pixel covers (0, 0) to (1, 1). Boxes are
`(x0, y0, x1, y1)`. 3D points have x right, y down and z away from the camera.
"""
