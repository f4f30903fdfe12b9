#version 450
// Shows a depth input attachment: near is bright, far is dark.
layout(binding = 0, input_attachment_index = 0) uniform subpassInput depth;
layout(location = 0) out vec4 color;

void main() {
    float near = clamp((1.0 - subpassLoad(depth).r) * 1.7, 0.0, 1.0);
    color = vec4(mix(vec3(0.05, 0.07, 0.14), vec3(1.0, 0.93, 0.8), near), 1.0);
}
