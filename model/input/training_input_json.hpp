#pragma once

// Checkpoints hold these names.

#include "model/input/training_input.hpp"
#include "model/json.hpp"

namespace troupe {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileStamp, bytes, modified, changed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ListedFile, pattern, name, stamp, digest, unpacked_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileList, files, is_sampled)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingInput, files, identity, in_memory, order, strands,
                                   validation_share, estimated_rows)

}  // namespace troupe
