// /dev/vcsm, whose blocks are mapped from the device at their handle, so its descriptor must be a
// file that can be written; and /dev/vcsm-cma, whose blocks have descriptors of their own. For one
// thread at a time.
#define _GNU_SOURCE
#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/firmware/firmware_double.h"
#include "tests/firmware/services.h"

enum { kMaxBlocks = 1024 };
static const uint32_t kFirstBusAddress = 0xd0000000;

static struct Block {
  uint32_t size, bus, offset;
  int fd;
  ino_t inode;
} blocks[kMaxBlocks];

static ino_t InodeOf(int fd) {
  struct stat status;
  return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

// After the highest block that still lives. Null if memory has run out.
static struct Block* NewBlock(uint32_t size) {
  struct Block* unused = NULL;
  uint32_t used = 0, bus = kFirstBusAddress;
  for (struct Block* block = blocks; block != blocks + kMaxBlocks; ++block) {
    if (block->size != 0 && InodeOf(block->fd) != block->inode) block->size = 0;
    if (block->size == 0 && !unused) unused = block;
    if (block->size != 0 && block->bus + block->size > bus) bus = block->bus + block->size;
    used += block->size;
  }
  if (!unused || size > kMemorySize - used) return NULL;
  *unused = (struct Block){size, bus};
  return unused;
}

static int Attach(struct Block* block, int fd, uint32_t offset) {
  *block = (struct Block){block->size, block->bus, offset, fd, InodeOf(fd)};
  return ftruncate(fd, (off_t)offset + block->size) == 0 ? 0 : -errno;
}

static struct Block* BlockOf(uint32_t handle) {
  for (struct Block* block = blocks; block != blocks + kMaxBlocks; ++block) {
    if (block->size != 0 && block->offset == handle) return block;
  }
  return NULL;
}

uint32_t BusWord(uint32_t bus) {
  uint32_t word = 0;
  for (const struct Block* block = blocks; block != blocks + kMaxBlocks; ++block) {
    if (bus - block->bus >= block->size) continue;
    if (pread(block->fd, &word, sizeof word, (off_t)block->offset + (bus - block->bus)) < 0)
      return 0;
  }
  return word;
}

int ServeVcsm(int fd, uint32_t request, void* argument) {
  if (request == CMA_ALLOCATE) {
    struct CmaBlock* asked = argument;
    struct Block* block = NewBlock(asked->size * asked->count);
    if (!block) return -ENOMEM;
    asked->descriptor = memfd_create("dmabuf", MFD_CLOEXEC);
    asked->address = block->bus;
    return Attach(block, asked->descriptor, 0);
  }
  if (request == VCSM_ALLOCATE) {
    struct VcsmBlock* asked = argument;
    struct Block* block = NewBlock(asked->size * asked->count);
    if (!block) return -ENOMEM;
    asked->handle = block->bus - kFirstBusAddress + 4096;
    return Attach(block, fd, asked->handle);
  }
  if (request == VCSM_BUS_ADDRESS) {
    struct VcsmAddress* asked = argument;
    const struct Block* block = BlockOf(asked->handle);
    if (!block) return -EINVAL;
    asked->address = block->bus;
  }
  if (request == VCSM_FREE) {
    struct Block* block = BlockOf(*(uint32_t*)argument);
    if (!block) return -EINVAL;
    block->size = 0;
  }
  return 0;
}
