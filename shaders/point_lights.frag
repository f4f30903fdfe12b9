#version 450
// Blends the point lights that light_culling.comp listed for this tile over a dimmed float image.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform sampler2D albedos;
layout(binding = 1) uniform sampler2D normals;
layout(binding = 2) uniform sampler2D depths;
layout(binding = 3) readonly buffer Lights { vec4 spheres[24]; uint tiles[576]; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

// Undoes the camera of scene.vert.
vec3 world_at(vec2 uv, float depth, vec2 size, float time) {
    float turn = 0.35 + 0.2 * time, z = 48.0 / (16.0 - 13.0 * depth);
    vec3 eye = vec3(7.2 * sin(turn), 4.2, 7.2 * cos(turn)), forward = normalize(vec3(0, 0.3, 0) - eye);
    vec3 right = normalize(cross(forward, vec3(0, 1, 0)));
    vec2 across = (uv * 2.0 - 1.0) * vec2(size.x / size.y, 1.0) / 2.7;
    return eye + z * (forward + across.x * right + across.y * cross(forward, right));
}

void main() {
    float time = float(frame % 62832u) * 0.01;
    vec3 world = world_at(uv, texture(depths, uv).r, vec2(textureSize(depths, 0)), time), sum = vec3(0.0);
    vec4 normal = texture(normals, uv);
    ivec2 tile = min(ivec2(uv * vec2(32, 18)), ivec2(31, 17));
    uint reaching = tiles[tile.y * 32 + tile.x];
    for (int light = 0; light < 24; light++) {
        if ((reaching >> light & 1u) == 0u) continue;
        vec3 to_light = spheres[light].xyz - world;
        float fade = max(1.0 - length(to_light) / spheres[light].w, 0.0);
        vec3 tint = 0.55 + 0.45 * cos(6.2831853 * (float(light) * 0.382 + vec3(0.0, 0.33, 0.67)));
        sum += 4.0 * tint * fade * fade * max(dot(normal.xyz * 2.0 - 1.0, normalize(to_light)), 0.0);
    }
    color = vec4(2.0 * sum * texture(albedos, uv).rgb * (1.0 - normal.a), 0.5);
}
