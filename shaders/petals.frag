#version 450
layout(location = 0) in vec2 place;
layout(location = 1) flat in vec3 tint;
layout(location = 0) out vec4 color;

void main() {
    float edge = dot(place, place);
    if (edge > 1.0) discard;
    color = vec4(tint * (0.8 + 0.25 * place.x) * (1.0 - 0.35 * edge * edge), 1.0);
}
