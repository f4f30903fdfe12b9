#version 450
// Places 24 point lights, and finds those that reach each of 32 x 18 tiles of a depth image of scene.vert.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(local_size_x = 64) in;
layout(binding = 0) uniform sampler2D depths;
layout(binding = 1) writeonly buffer Lights { vec4 spheres[24]; uint tiles[576]; };

const ivec2 TILES = ivec2(32, 18);

vec4 sphere(int light, float time) {
    float angle = 6.2831853 * float(light) / 24.0 + (light % 2 == 0 ? time : -time);
    float orbit = light % 3 == 0 ? 1.4 : 3.3;
    return vec4(orbit * cos(angle), 0.25, orbit * sin(angle), 1.3);
}

// Undoes the camera of scene.vert.
vec3 world_at(vec2 uv, float depth, vec2 size, float time) {
    float turn = 0.35 + 0.2 * time, z = 48.0 / (16.0 - 13.0 * depth);
    vec3 eye = vec3(7.2 * sin(turn), 4.2, 7.2 * cos(turn)), forward = normalize(vec3(0, 0.3, 0) - eye);
    vec3 right = normalize(cross(forward, vec3(0, 1, 0)));
    vec2 across = (uv * 2.0 - 1.0) * vec2(size.x / size.y, 1.0) / 2.7;
    return eye + z * (forward + across.x * right + across.y * cross(forward, right));
}

void main() {
    int index = int(gl_GlobalInvocationID.x);
    if (index >= TILES.x * TILES.y) return;
    float time = float(frame % 62832u) * 0.01;
    if (index < 24) spheres[index] = sphere(index, time);

    ivec2 tile = ivec2(index % TILES.x, index / TILES.x), size = textureSize(depths, 0);
    ivec2 first = tile * size / TILES, end = min(((tile + 1) * size + TILES - 1) / TILES, min(size, first + 128));
    float nearest = 1.0, farthest = 0.0;
    for (int y = first.y; y < end.y; y++) {
        for (int x = first.x; x < end.x; x++) {
            float depth = texelFetch(depths, ivec2(x, y), 0).r;
            if (depth < 1.0) { nearest = min(nearest, depth); farthest = max(farthest, depth); }
        }
    }
    vec3 low = vec3(1e9), high = vec3(-1e9);
    for (int corner = 0; corner < 8; corner++) {
        vec2 uv = vec2(tile + ivec2(corner & 1, corner >> 1 & 1)) / vec2(TILES);
        vec3 point = world_at(uv, corner < 4 ? nearest : farthest, vec2(size), time);
        low = min(low, point);
        high = max(high, point);
    }
    uint reaching = 0u;
    for (int light = 0; light < 24 && nearest <= farthest; light++) {
        vec4 ball = sphere(light, time);
        if (distance(ball.xyz, clamp(ball.xyz, low, high)) < ball.w) reaching |= 1u << light;
    }
    tiles[index] = reaching;
}
