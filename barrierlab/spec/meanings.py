"""One line on each stage, access and layout."""

from barrierlab.spec.features import enabled_by
from barrierlab.spec.tables import EXTENSIONS, Access, Layout, Stage

_STAGES = {
    Stage.TOP_OF_PIPE: "As a source, waits for nothing; as a destination, holds back everything.",
    Stage.DRAW_INDIRECT: "Reads the arguments of indirect draws and dispatches.",
    Stage.VERTEX_INPUT: "Short for INDEX_INPUT and VERTEX_ATTRIBUTE_INPUT.",
    Stage.INDEX_INPUT: "Reads the index buffer.",
    Stage.VERTEX_ATTRIBUTE_INPUT: "Reads the vertex buffers.",
    Stage.PRE_RASTERIZATION_SHADERS: "Short for the vertex, tessellation, geometry, task and mesh shaders.",
    Stage.VERTEX_SHADER: "Runs the vertex shader.",
    Stage.TESSELLATION_CONTROL_SHADER: "Runs the tessellation control shader.",
    Stage.TESSELLATION_EVALUATION_SHADER: "Runs the tessellation evaluation shader.",
    Stage.GEOMETRY_SHADER: "Runs the geometry shader.",
    Stage.EARLY_FRAGMENT_TESTS: "Depth and stencil tests before shading, and their load op.",
    Stage.FRAGMENT_SHADER: "Runs the fragment shader. It does not write the attachments.",
    Stage.LATE_FRAGMENT_TESTS: "Depth and stencil tests after shading, and their store op.",
    Stage.COLOR_ATTACHMENT_OUTPUT: "Colour load, blend, write and store, and every attachment resolve.",
    Stage.COMPUTE_SHADER: "Runs the compute shader.",
    Stage.ALL_TRANSFER: "Short for COPY, BLIT, RESOLVE and CLEAR. The legacy TRANSFER.",
    Stage.COPY: "Buffer and image copies. Not fills or updates.",
    Stage.BLIT: "vkCmdBlitImage.",
    Stage.RESOLVE: "vkCmdResolveImage. Not a pass's resolve.",
    Stage.CLEAR: "Image clears, vkCmdFillBuffer and vkCmdUpdateBuffer.",
    Stage.BOTTOM_OF_PIPE: "As a source, waits for everything; as a destination, holds back nothing.",
    Stage.HOST: "Reads and writes of mapped memory. Not part of ALL_COMMANDS.",
    Stage.ALL_GRAPHICS: "Short for every stage of a draw.",
    Stage.ALL_COMMANDS: "Everything that the queue does, layout transitions included.",
}

_ACCESSES = {
    Access.INDIRECT_COMMAND_READ: "Reading indirect draw or dispatch arguments.",
    Access.INDEX_READ: "Reading an index buffer.",
    Access.VERTEX_ATTRIBUTE_READ: "Reading a vertex buffer.",
    Access.UNIFORM_READ: "A shader reading a uniform buffer.",
    Access.INPUT_ATTACHMENT_READ: "A fragment shader reading an input attachment.",
    Access.SHADER_READ: "Short for sampled and storage reads. Not uniform reads.",
    Access.SHADER_SAMPLED_READ: "A shader sampling an image.",
    Access.SHADER_STORAGE_READ: "A shader reading a storage buffer or image.",
    Access.SHADER_WRITE: "The same as SHADER_STORAGE_WRITE.",
    Access.SHADER_STORAGE_WRITE: "A shader writing a storage buffer or image.",
    Access.COLOR_ATTACHMENT_READ: "Load op LOAD, blending, or the source of a resolve.",
    Access.COLOR_ATTACHMENT_WRITE: "Colour output, a clear on load, a store or a resolve.",
    Access.DEPTH_STENCIL_ATTACHMENT_READ: "A depth or stencil test, or load op LOAD.",
    Access.DEPTH_STENCIL_ATTACHMENT_WRITE: "A depth or stencil write, a clear on load, or a store.",
    Access.TRANSFER_READ: "The source of a copy, blit or resolve.",
    Access.TRANSFER_WRITE: "The target of a copy, blit, resolve, clear, fill or update.",
    Access.HOST_READ: "The host reading mapped memory.",
    Access.HOST_WRITE: "The host writing mapped memory.",
    Access.MEMORY_READ: "Every read of the named stages.",
    Access.MEMORY_WRITE: "Every write of the named stages.",
}

_LAYOUTS = {
    Layout.UNDEFINED: "As the old layout, matches any and discards the contents.",
    Layout.GENERAL: "Serves every device access. Storage images need it.",
    Layout.COLOR_ATTACHMENT_OPTIMAL: "For a colour or resolve attachment.",
    Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL: "For a depth and stencil attachment that may be written.",
    Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL: "For depth and stencil that are only tested or sampled.",
    Layout.SHADER_READ_ONLY_OPTIMAL: "For a sampled image or an input attachment.",
    Layout.TRANSFER_SRC_OPTIMAL: "For the source of a copy, blit or resolve.",
    Layout.TRANSFER_DST_OPTIMAL: "For the target of a copy, blit, resolve or clear.",
    Layout.PRESENT_SRC_KHR: "For presenting a swapchain image.",
    Layout.ATTACHMENT_OPTIMAL: "The attachment layout that suits the format.",
    Layout.READ_ONLY_OPTIMAL: "The read-only layout that suits the format.",
    Layout.DEPTH_ATTACHMENT_OPTIMAL: "For the depth aspect alone, as a written attachment.",
    Layout.DEPTH_READ_ONLY_OPTIMAL: "For the depth aspect alone, tested or sampled.",
    Layout.STENCIL_ATTACHMENT_OPTIMAL: "For the stencil aspect alone, as a written attachment.",
    Layout.STENCIL_READ_ONLY_OPTIMAL: "For the stencil aspect alone, tested or sampled.",
    Layout.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL: "Depth is only read; stencil may be written.",
    Layout.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL: "Depth may be written; stencil is only read.",
    Layout.PREINITIALIZED: "The first layout of a linear image that the host filled.",
}

_MEANINGS = {str(key.name): text for table in (_STAGES, _ACCESSES, _LAYOUTS) for key, text in table.items()}


def meaning(member: Stage | Access | Layout) -> str:
    name = str(member.name)
    return _MEANINGS.get(name) or f"From {EXTENSIONS[name]}. To name it implies {enabled_by(name)}."
