#version 450
// Shows layer 0 of an image on the left, and layer 1 on the right.
layout(binding = 0) uniform sampler2DArray eyes;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec3 seen = textureLod(eyes, vec3(fract(uv.x * 2.0), uv.y, floor(uv.x * 2.0)), 0.0).rgb;
    color = vec4(abs(uv.x - 0.5) < 0.004 ? vec3(0.0) : seen, 1.0);
}
