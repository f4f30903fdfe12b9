#version 450
// Lights a G-buffer that it reads locally, into the third colour attachment of the same pass.
layout(binding = 0, input_attachment_index = 0) uniform subpassInput albedos;
layout(binding = 1, input_attachment_index = 1) uniform subpassInput normals;
layout(location = 2) out vec4 color;

void main() {
    vec4 albedo = subpassLoad(albedos), normal = subpassLoad(normals);
    vec3 n = normal.xyz * 2.0 - 1.0;
    vec3 warm = vec3(1.0, 0.8, 0.55) * max(dot(n, vec3(-0.6, 0.6, 0.53)), 0.0);
    vec3 cold = vec3(0.25, 0.45, 0.9) * max(dot(n, vec3(0.9, 0.35, 0.26)), 0.0);
    color = vec4(albedo.rgb * mix(0.12 + warm + cold, vec3(1.0), normal.a), 1.0);
}
