#!/usr/bin/env bash
# Make the picture models' training data in the current folder. What is there already is kept.
#
#     scripts/make_data.sh SOURCES FACEMESH_FILE
#
# SOURCES holds these folders, each as its makers ship it:
#   300W_LP (its AFW subset is enough), ibug (300W-LP's IBUG pictures and _pts.mat files),
#   helen and lfpw (300-W's pictures and .pts files), lfw, fairface, scut, coco (val2017),
#   valid (the avatars' .glb files), backgrounds (scenes without people), objects (ImageNet photos).
set -euo pipefail
sources=$(realpath "$1") facemesh=$(realpath "$2") scripts=$(dirname "$(realpath "$0")")

# Runs a command that writes OUT.partial, unless OUT is there.
make() {
  local out=$1
  shift
  [ -e "$out" ] && return
  rm -rf "$out.partial"
  "$@"
  mv "$out.partial" "$out"
}

fitted() {
  cp -RL "$sources/$1" "$1.partial"
  python "$scripts/fit_poses.py" 300w_lp:300W_LP "$1.partial" > poses.csv
  mv poses.csv "$1.partial"
}

avatars() {
  mkdir -p valid.partial valid-held-out
  find -L "$sources/valid" -name '*.glb' -exec cp {} valid.partial \;
  for identity in Asian_M_1 Black_F_1 Black_M_2 Hispanic_F_1 White_F_2 White_M_1; do
    mv "valid.partial/$identity"_* valid-held-out
  done
  cp -RL "$sources/backgrounds" valid.partial
}

# Every third picture. The rest are held out.
classrooms() {
  mkdir -p scut.partial/{Annotations,JPEGImages}
  find -L "$sources/scut" -name '*.xml' | sort | awk 'NR % 3 == 0' | while read -r labels; do
    cp "$labels" scut.partial/Annotations
    cp "$(dirname "$labels")/../JPEGImages/$(basename "$labels" .xml).jpg" scut.partial/JPEGImages
  done
}

meshed() {
  make "mesh/$1" python "$scripts/mesh_labels.py" "$facemesh" 300w_lp:300W_LP "$2" \
    "mesh/$1.partial" "$3" "$4"
}

for name in 300W_LP backgrounds coco; do [ -e $name ] || ln -s "$sources/$name" $name; done
for name in ibug helen lfpw; do make $name fitted $name; done
make valid avatars
make scut classrooms

meshed fairface "pictures:$sources/fairface" 9000 0
meshed lfw "pictures:$sources/lfw" 6000 2
meshed helen csv:helen 2000 4
meshed lfpw csv:lfpw 2000 4
make profiles python "$scripts/pick_pictures.py" turned "$sources/fairface" profiles.partial 20000

# What is no head.
make objects python "$scripts/pick_pictures.py" faceless "$sources/objects" objects.partial 850
make false python "$scripts/false_heads.py" head-detector objects false.partial
make clothes python "$scripts/false_heads.py" head-detector scut_head:scut clothes.partial
make bodies python "$scripts/bodies.py" valid backgrounds bodies.partial
make shapes python "$scripts/shapes.py" backgrounds shapes.partial
