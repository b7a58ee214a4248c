#version 330
const int BODY = 0, WIG = 1, HAIR = 2, HAT = 3, FRAME = 4, LENS = 5, HAND = 6, COLLAR = 7;
uniform sampler2D body_texture, wig_texture, noise;
uniform vec3 own_skin, own_hair, skin_tint, hair_colour, hair_grain;
uniform vec3 cloth_colour, hat_colour, frame_colour, stripes;
uniform vec3 ambient, light_directions[2], light_colours[2];
uniform float baldness, beard, mask, seed, gloss, hair_ends;
in vec3 rest, seen, facing;
in vec2 place;
flat in int kind;
out vec4 colour;

float grey(vec3 c) { return dot(c, vec3(0.3, 0.5, 0.2)); }

vec3 dyed(vec3 texel) {
    return hair_colour * pow((grey(texel) + 0.04) / (grey(own_hair) + 0.04), 0.7);
}

vec3 cloth() { return mix(cloth_colour, hat_colour, step(0.1, sin(dot(rest, stripes)))); }

// Skin, painted hair and clothes share one texture. They are told apart by place and by colour.
vec3 body(float grain) {
    vec3 texel = texture(body_texture, place).rgb;
    vec3 skin = texel * skin_tint;
    float unlike_skin = smoothstep(0.25, 0.5, distance(texel, own_skin) / length(own_skin));
    if (place.y > 0.47 && rest.y > 0.3 || rest.y > (rest.z > 1.2 ? 0.7 : 1.6))
        return mix(skin, cloth() * (0.6 + grey(texel)), unlike_skin);
    float scalp = max(smoothstep(-0.85, -1.05, rest.y), smoothstep(0.3, 0.5, rest.z));
    float like_hair = smoothstep(1.3, 0.7, distance(texel, own_hair) / distance(texel, own_skin));
    skin = mix(skin, mix(dyed(texel), own_skin * skin_tint, baldness), scalp * like_hair);
    float jaw = smoothstep(0.0, 0.2, rest.y - 0.1 + 0.3 * max(rest.z, 0.0))
        * smoothstep(0.75, 0.55, rest.z) * smoothstep(1.15, 0.95, rest.y);
    float lips = smoothstep(1.2, 0.9, length((rest.xy - vec2(0.0, 0.36)) / vec2(0.33, 0.12)));
    skin = mix(skin, hair_colour * (0.5 + grain), beard * jaw * (1.0 - lips));
    bool is_masked = rest.y > 0.3 * abs(rest.x) - 0.25 && rest.y < 1.0 && rest.z < 0.45;
    return mix(skin, hat_colour, is_masked ? mask : 0.0);
}

void main() {
    vec2 at = kind == HAIR ? place * hair_grain.xy : rest.xy * 14.0 + rest.z * 9.0;
    float grain = (texture(noise, at / 64.0 + seed).r + texture(noise, at / 230.0 + seed).r) / 2.0;
    vec3 albedo = own_skin * skin_tint;
    if (kind == BODY) albedo = body(grain);
    else if (kind == WIG) albedo = dyed(texture(wig_texture, place).rgb);
    else if (kind == HAIR) albedo = hair_colour * exp(2.0 * hair_grain.z * (grain - 0.5));
    else if (kind == HAT) albedo = hat_colour * (0.8 + 0.4 * grain);
    else if (kind == FRAME) albedo = frame_colour;
    else if (kind == LENS) albedo = 0.05 + 0.15 * frame_colour;
    else if (kind == COLLAR) albedo = cloth() * (0.7 + 0.6 * grain);
    if (kind == WIG || kind == HAIR) albedo *= mix(1.0, hair_ends, smoothstep(-1.0, 2.0, rest.y));

    vec3 to_eye = normalize(-seen), n = normalize(facing + 1e-6);
    n = dot(n, to_eye) < -0.15 ? -n : n;
    vec3 light = ambient * (0.8 - 0.2 * n.y), shine = vec3(0.0);
    for (int i = 0; i < 2; i++) {
        light += light_colours[i] * max(dot(n, light_directions[i]), 0.0);
        float mirrored = max(dot(n, normalize(light_directions[i] + to_eye)), 0.0);
        shine += light_colours[i] * gloss * grain * pow(mirrored, 24.0);
    }
    // The textures are in sRGB, and light adds up in linear units.
    colour = vec4(sqrt(albedo * albedo * light + shine), 1.0);
}
