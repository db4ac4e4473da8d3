// CUTAWAY_CODE(identifier, stable name, who can put it right, explanation)

// Files.
CUTAWAY_CODE(cannot_read, "cannot-read", input, "A file is missing, is a folder, or may not be read.")
CUTAWAY_CODE(cannot_write, "cannot-write", machine, "A file could not be written. What was at its path is untouched.")
CUTAWAY_CODE(wrong_file_kind, "wrong-file-kind", input, "The file's content is of another kind than the command takes.")
CUTAWAY_CODE(damaged_file, "damaged-file", input, "The file is of the right kind, but cut short or altered.")
CUTAWAY_CODE(newer_format, "newer-format", input, "The file was written in a format that this release does not know.")
CUTAWAY_CODE(external_data, "external-data", input, "Weights kept beside the model are missing, short or out of reach.")

// The model's structure.
CUTAWAY_CODE(invalid_model, "invalid-model", input, "The model breaks a rule of the ONNX format.")
CUTAWAY_CODE(undefined_tensor, "undefined-tensor", input, "A node reads a tensor that nothing produces.")
CUTAWAY_CODE(duplicate_name, "duplicate-name", input, "Two producers give their tensors the same name.")
CUTAWAY_CODE(cycle, "cycle", input, "A node depends on its own result.")
CUTAWAY_CODE(nodes_out_of_order, "nodes-out-of-order", input, "A node is listed before the node that it reads from.")
CUTAWAY_CODE(unsupported_opset, "unsupported-opset", input, "The model's operator set is outside the supported range.")
CUTAWAY_CODE(unsupported_operator, "unsupported-operator", input, "Cutaway cannot run this operator, or this form of it.")

// One node's rules.
CUTAWAY_CODE(shape_mismatch, "shape-mismatch", input, "The sizes of a node's operands do not fit its rule.")
CUTAWAY_CODE(type_mismatch, "type-mismatch", input, "The element types of a node's operands do not fit its rule.")
CUTAWAY_CODE(invalid_attribute, "invalid-attribute", input, "An attribute is missing, unknown, or has an invalid value.")
CUTAWAY_CODE(index_out_of_range, "index-out-of-range", input, "An index lies outside the axis that it selects from.")
CUTAWAY_CODE(too_large, "too-large", input, "A size is beyond what can be represented or handled.")

// What will bite later.
CUTAWAY_CODE(rigid_axis, "rigid-axis", input, "An axis is declared dynamic, but the model works only at some sizes.")
CUTAWAY_CODE(fp16_range, "fp16-range", input, "A constant would become infinite or zero in fp16.")
CUTAWAY_CODE(stale_annotation, "stale-annotation", input, "A stored type or shape differs from the one that the nodes give.")

// TensorRT and DLA.
CUTAWAY_CODE(tensorrt_operator, "tensorrt-operator", input, "The target's parser has no importer for this operator.")
CUTAWAY_CODE(tensorrt_type, "tensorrt-type", input, "The target's parser does not take this element type here.")
CUTAWAY_CODE(tensorrt_restriction, "tensorrt-restriction", input, "The target's parser takes this operator, but not in this form.")
CUTAWAY_CODE(tensorrt_doubt, "tensorrt-doubt", input, "The target may refuse this, or accept it and compute something else.")
CUTAWAY_CODE(dla_fallback, "dla-fallback", input, "DLA cannot run this node, so it falls back to the GPU.")
CUTAWAY_CODE(dla_unavailable, "dla-unavailable", input, "The target has no DLA, or DLA needs sizes that were not given.")

// Inputs and options.
CUTAWAY_CODE(usage, "usage", usage, "An option is missing, unknown or malformed.")
CUTAWAY_CODE(input_name, "input-name", input, "An input is missing, or the model has none of that name.")
CUTAWAY_CODE(input_shape, "input-shape", input, "An input's shape is not one that the model takes.")
CUTAWAY_CODE(input_type, "input-type", input, "An input's element type is not the one that the model takes.")
CUTAWAY_CODE(assumed_size, "assumed-size", input, "A dynamic size was not given, so one was assumed.")
CUTAWAY_CODE(unknown_name, "unknown-name", input, "The model has no tensor or node of that name.")

// Debugging.
CUTAWAY_CODE(debug_silent, "debug-silent", usage, "A listener receives nothing, or a marked tensor reaches no listener.")
CUTAWAY_CODE(bad_numbers, "bad-numbers", input, "A node overflows, underflows, makes a NaN or drifts from the right values.")
CUTAWAY_CODE(no_repair, "no-repair", input, "No choice of nodes to keep in fp32 gives the right values.")
CUTAWAY_CODE(nothing_fails, "nothing-fails", input, "There is no failure to reduce or to bisect.")

// Editing.
CUTAWAY_CODE(answers_differ, "answers-differ", input, "An edit would change the model's answers, so it was not made.")
CUTAWAY_CODE(not_verified, "not-verified", input, "An edit was made, but could not be run against the original.")
CUTAWAY_CODE(file_exists, "file-exists", usage, "Saving would replace a file that the user has not agreed to replace.")
CUTAWAY_CODE(cannot_serve, "cannot-serve", machine, "The viewer's server cannot listen on the port.")

// The machine.
CUTAWAY_CODE(no_device, "no-device", machine, "The device asked for is absent, or cannot be used.")
CUTAWAY_CODE(missing_library, "missing-library", machine, "A library that is loaded at run time was not found.")
CUTAWAY_CODE(out_of_memory, "out-of-memory", machine, "The host or the device has too little free memory.")
CUTAWAY_CODE(device_failure, "device-failure", machine, "The driver or a library of the device reported a failure.")
CUTAWAY_CODE(unsupported_precision, "unsupported-precision", machine, "This device cannot compute in that precision.")
CUTAWAY_CODE(replanned, "replanned", machine, "The engine was tuned elsewhere, and has been planned again here.")
CUTAWAY_CODE(cache_unusable, "cache-unusable", machine, "The cache cannot be read or written, so builds are slower.")
CUTAWAY_CODE(host_step, "host-step", machine, "A step has no kernel for this device, and runs on the host.")

// Reports and profiling.
CUTAWAY_CODE(partial_report, "partial-report", input, "The files tell only a part, or do not agree with each other.")
CUTAWAY_CODE(tensorrt_message, "tensorrt-message", input, "TensorRT reported this, in its log.")
CUTAWAY_CODE(slower, "slower", input, "The second report is slower than the first by more than was allowed.")
CUTAWAY_CODE(worker_died, "worker-died", machine, "The process that measures crashed, hung or was killed.")
CUTAWAY_CODE(remote_failure, "remote-failure", machine, "The other machine cannot be reached, or cannot do the work.")
CUTAWAY_CODE(runtime_failure, "runtime-failure", input, "ONNX Runtime could not load or run the model.")

// Ours.
CUTAWAY_CODE(tactic_rejected, "tactic-rejected", ours, "An implementation gave a wrong answer, and was not used.")
CUTAWAY_CODE(internal, "internal", ours, "Cutaway broke one of its own invariants.")
