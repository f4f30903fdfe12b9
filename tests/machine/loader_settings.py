"""A loader settings file, such as Vulkan Configurator leaves behind."""

import json

from barrierlab.machine import discovery


def force_the_layer(folder):
    layer, settings = discovery.find_layer(), folder / "vulkan/loader_settings.d"
    settings.mkdir(parents=True)
    manifest = settings / "layer.json"
    described = layer.manifest["layer"] | {"library_path": layer.library}
    manifest.write_text(json.dumps(layer.manifest | {"layer": described}))
    layers = [{"control": "on", "name": discovery.LAYER_NAME, "path": str(manifest)}]
    content = {"file_format_version": "1.0.0", "settings": {"layers": layers}}
    (settings / "vk_loader_settings.json").write_text(json.dumps(content))
