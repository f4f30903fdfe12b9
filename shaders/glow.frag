#version 450
// A soft spot, to be blended.
layout(location = 0) in vec2 place;
layout(location = 1) flat in vec3 tint;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(tint, max(1.0 - dot(place, place), 0.0));
}
