#version 330
uniform mat3 camera_from_body;
uniform vec3 stretch;
uniform float distance_to_origin;
uniform vec4 window;  // the part of the unit image plane to draw: x1, y1, x2, y2
uniform float depth_reach;

in vec3 in_place;
in vec3 in_normal;
in vec2 in_uv;
out vec3 body_place;
out vec3 place;
out vec3 normal;
out vec2 uv;

void main() {
    body_place = in_place;
    place = camera_from_body * (in_place * stretch) + vec3(distance_to_origin, 0, 0);
    normal = camera_from_body * (in_normal / stretch);
    uv = vec2(in_uv.x, 1.0 - in_uv.y);
    float near = distance_to_origin - depth_reach, far = distance_to_origin + depth_reach;
    vec2 on_screen = (2.0 * place.yz - (window.xy + window.zw) * place.x) / (window.zw - window.xy);
    gl_Position = vec4(on_screen, ((far + near) * place.x - 2.0 * far * near) / (far - near), place.x);
}
