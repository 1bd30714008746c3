// What the parts of the firmware double share. A result below zero is a negated errno.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { kMemorySize = 76 << 20 };

// Takes a job's time. Returns false if the firmware would give up on it.
bool RunJob(bool is_short);

int ServeVchiq(uint32_t request, void* argument);
int ServeVcsm(int fd, uint32_t request, void* argument);

// The word at a bus address in memory from VCSM, or 0.
uint32_t BusWord(uint32_t bus);
