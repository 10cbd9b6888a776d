#version 330
uniform sampler2D livery, pattern;
uniform vec3 part_colour;
uniform float repaint, belly_z, tail_x, windows, pattern_scale;
uniform vec3 base_colour, belly_colour, tail_colour, stripe_colour;
uniform vec2 stripe_band;  // z of its middle, half height
uniform vec3 up, sun, sun_colour, sky, ground;
uniform float gloss;
uniform int light_count;
uniform vec3 light_places[8], light_colours[8];

in vec3 body_place;
in vec3 place;
in vec3 normal;
in vec2 uv;
out vec4 pixel;

vec3 albedo() {
    vec3 own = part_colour * texture(livery, uv).rgb;
    vec3 paint = body_place.z > belly_z ? belly_colour : base_colour;
    bool on_fuselage = abs(body_place.y) < 0.07;
    if (on_fuselage && abs(body_place.z - stripe_band.x) < stripe_band.y) paint = stripe_colour;
    if (on_fuselage && body_place.x + body_place.z * 0.6 < tail_x) paint = tail_colour;
    bool in_window_row = on_fuselage && abs(body_place.z + 0.012) < 0.004 && abs(body_place.x - 0.07) < 0.27;
    if (in_window_row && fract(body_place.x * 55.0) < 0.5 * windows) paint = vec3(0.1);
    // Glass, tyres and intakes are dark, and stay so under any paint.
    float paintable = smoothstep(0.05, 0.55, max(own.r, max(own.g, own.b)));
    vec4 blotch = texture(pattern, vec2(body_place.x, body_place.z + body_place.y * 0.8) * pattern_scale);
    return mix(mix(own, paint * max(paintable, 0.12), repaint), blotch.rgb, blotch.a * paintable);
}

void main() {
    vec3 to_eye = -normalize(place);
    vec3 facing = normalize(normal + 1e-9);
    facing *= sign(dot(facing, to_eye) + 1e-9);  // meshes are wound either way
    vec3 light = mix(ground, sky, 0.5 + 0.5 * dot(facing, up)) + sun_colour * max(dot(facing, sun), 0.0);
    for (int index = 0; index < light_count; index++) {
        light += light_colours[index] * max(dot(facing, normalize(light_places[index] - place)), 0.0);
    }
    float glint = pow(max(dot(facing, normalize(sun + to_eye)), 0.0), 40.0);
    vec3 mirrored = mix(ground, sky, smoothstep(-0.1, 0.1, dot(reflect(-to_eye, facing), up)));
    vec3 surface = albedo();
    pixel = vec4(sqrt(surface * surface * light + gloss * (sun_colour * glint * 0.6 + mirrored * 0.07)), 1.0);
}
