#!/usr/bin/env bash
# Make the picture models' training data in the current folder. What is there already is kept.
#
#     scripts/make_data.sh SOURCES FACEMESH_FILE
#
# SOURCES holds these folders, each as its makers ship it:
#   300W_LP (its AFW subset is enough), ibug (300W-LP's IBUG pictures and _pts.mat files),
#   helen and lfpw (300-W's pictures and .pts files), lp_labels (300W-LP's .mat files of those
#   three), lfw, fairface, scut, coco (val2017),
#   valid (the avatars' .glb files), backgrounds (scenes without people), caltech (Caltech-101).
# Folders named *-held-out are for scoring.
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
  python "$scripts/fit_poses.py" 300w_lp:300W_LP "$1.partial" "$sources/lp_labels" > poses.csv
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

# Copies every picture whose number in the sorted list leaves the remainder $3 when divided by $2.
classrooms() {
  mkdir -p "$1".partial/{Annotations,JPEGImages}
  find -L "$sources/scut" -name '*.xml' | sort | awk "NR % $2 == $3" | while read -r labels; do
    cp "$labels" "$1".partial/Annotations
    cp "$(dirname "$labels")/../JPEGImages/$(basename "$labels" .xml).jpg" "$1".partial/JPEGImages
  done
}

# Pictures whose id is a multiple of 8 are held out.
everyday() {
  mkdir -p coco.partial coco-held-out
  local name out
  find -L "$sources/coco" -name '*.jpg' | while read -r picture; do
    name=${picture##*/}
    ((10#${name%.jpg} % 8)) && cp "$picture" coco.partial || cp "$picture" coco-held-out
  done
  for out in coco.partial coco-held-out; do
    find -L "$sources/coco" -name person_keypoints_val2017.json -exec cp {} $out \;
  done
}

# Up to 60 pictures of each class that shows no people or their likes. Every fifth class is held out.
things() {
  mkdir -p things.partial things-held-out
  local people='BACKGROUND|Faces|accordion|buddha|cannon|car_side|dollar_bill|euphonium|garfield'
  people+='|headphone|saxophone|snoopy|umbrella|wheelchair'
  local number=0 class out picture
  for class in $(find -L "$sources/caltech" -name image_0001.jpg -printf '%h\n' | LC_ALL=C sort); do
    [[ ${class##*/} =~ $people ]] && continue
    ((++number % 5)) && out=things.partial || out=things-held-out
    for picture in $(find "$class" -name '*.jpg' | sort | sed 60q); do
      cp "$picture" "$out/${class##*/}-${picture##*/}"
    done
  done
}

meshed() {
  make "mesh/$1" python "$scripts/mesh_labels.py" "$facemesh" 300w_lp:300W_LP "$2" \
    "mesh/$1.partial" "$3" "$4"
}

for name in 300W_LP backgrounds; do [ -e $name ] || ln -s "$sources/$name" $name; done
for name in ibug helen lfpw; do make $name fitted $name; done
make valid avatars
make blended python "$scripts/blended_hair.py" valid backgrounds blended.partial
make scut classrooms scut 3 0
make scut-held-out classrooms scut-held-out 12 1
make coco everyday
make things things

meshed fairface "pictures:$sources/fairface" 9000 0
meshed lfw "pictures:$sources/lfw" 6000 1
meshed helen csv:helen 2000 6
meshed lfpw csv:lfpw 2000 6
make sheets python "$scripts/sheets.py" sheets.partial 300w_lp:300W_LP csv:helen csv:lfpw \
  csv:mesh/fairface/faces csv:mesh/lfw/faces rendered:valid
make profiles python "$scripts/profiles.py" "$sources/fairface" profiles.partial 30000

# What is no head.
make false python "$scripts/false_heads.py" head-detector things false.partial
make clothes python "$scripts/false_heads.py" head-detector scut_head:scut clothes.partial
make lookalikes python "$scripts/false_heads.py" head-detector coco:coco lookalikes.partial \
  --for-verifier
make figures python "$scripts/figures.py" valid backgrounds figures.partial
make trunks python "$scripts/trunks.py" coco trunks.partial
make shapes python "$scripts/shapes.py" backgrounds shapes.partial
