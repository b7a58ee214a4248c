#version 330
// The head and the shoulders each turn about the neck; a vertex between them takes some of both.
uniform mat3 head, body;
uniform vec3 neck, neck_seen;
uniform float focal;
in vec3 position, normal;
in vec2 uv;
in float on_head, material;
out vec3 rest, seen, facing;
out vec2 place;
flat out int kind;

void main() {
    mat3 turn = on_head * head + (1.0 - on_head) * body;
    rest = position;
    seen = turn * (position - neck) + neck_seen;
    facing = turn * normal;
    place = uv;
    kind = int(material + 0.5);
    // Rows are read from the bottom up, so y down needs no flip. Depth runs from 1 to infinity.
    gl_Position = vec4(focal * seen.xy, seen.z - 2.0, seen.z);
}
