#version 450
// One direction of a separable blur: across, or with `value` 1 down.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform sampler2D source;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 stride = (value == 1u ? vec2(0.0, 1.5) : vec2(1.5, 0.0)) / vec2(textureSize(source, 0));
    vec3 sum = vec3(0.0);
    for (int i = -2; i <= 2; i++) sum += texture(source, uv + float(i) * stride).rgb * float(3 - abs(i));
    color = vec4(sum / 9.0, 1.0);
}
