"""Pictures of 3D files, from BlenderProc in a process of its own."""
