#pragma once

// Troupe as a library; docs/library.md is its manual. <troupe/simulation.hpp> has the test fixture,
// and <troupe/caf.hpp> the way to plain CAF actors.

#include "actors/custom/custom_actor.hpp"
#include "model/files/files.hpp"
#include "model/graph/head.hpp"
#include "model/graph/layer.hpp"
#include "model/job/section.hpp"
#include "model/variables/optimizer.hpp"
#include "troupe/job_builder.hpp"
#include "troupe/program.hpp"
