#version 450
// A flat colour.
layout(location = 1) flat in vec3 tint;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(tint, 1.0);
}
