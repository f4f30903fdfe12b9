#version 450
// An old photograph: warm, faded, and dark towards the corners.
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec3 seen = texture(picture, uv).rgb;
    vec3 faded = mix(seen, dot(seen, vec3(0.3, 0.6, 0.1)) * vec3(1.25, 1.05, 0.75), 0.6);
    color = vec4(faded * (1.0 - smoothstep(0.25, 0.7, distance(uv, vec2(0.5)))), 1.0);
}
