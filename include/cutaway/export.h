#pragma once

#define CUTAWAY_API __attribute__((visibility("default")))
