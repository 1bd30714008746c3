// The requests of /dev/vchiq, /dev/vcsm and /dev/vcsm-cma, as their clients and doubles see them.
#pragma once

#include <linux/ioctl.h>
#include <stdint.h>

struct Service {
  struct {
    int code;
    void* callback;
    void* user_data;
    short version, least_version;
  } parameters;
  int is_open, is_vchi;
  unsigned handle;
};
struct Piece {
  const void* data;
  int size;
};
struct Message {
  unsigned handle, count;
  const struct Piece* pieces;
};
struct Echo {
  void (*callback)(void*);
  void* cookie;
};
struct Header {
  int id;
  unsigned size;
  struct Echo echo;
};
struct Event {
  int reason;
  struct Header* header;
  void *user_data, *bulk_data;
};
struct Await {
  unsigned count;
  struct Event* events;
  unsigned buffer_size, buffer_count;
  void** buffers;
};
struct Config {
  unsigned size;
  struct {
    int most_message_size, bulk_threshold, most_bulks, most_services;
    short version, least_version;
  } * values;
};
struct Job {
  uint32_t command, qpus, no_flush, timeout_ms, padding, control[12][2];
  struct Echo echo;
  void* message;
  int references;
};
enum { kGpuService = 0x47505553, kMessageAvailable = 2, kQpuCommand = 2 };

#define VCHIQ_SHUT_DOWN _IO(0xc4, 1)
#define VCHIQ_CREATE _IOWR(0xc4, 2, struct Service)
#define VCHIQ_QUEUE _IOW(0xc4, 4, struct Message)
#define VCHIQ_AWAIT _IOWR(0xc4, 7, struct Await)
#define VCHIQ_CONFIG _IOWR(0xc4, 10, struct Config)

struct VcsmBlock {
  uint32_t size, count, cached;
  char name[32];
  uint32_t handle;
};
struct VcsmAddress {
  uint32_t pid, handle, address, size;
};
struct CmaBlock {
  uint32_t size, count, cached, padding;
  char name[32];
  int32_t descriptor;
  uint32_t firmware_handle;
  uint64_t address;
};

#define VCSM_ALLOCATE _IOR('I', 0x5a, struct VcsmBlock)
#define VCSM_FREE _IOR('I', 0x61, uint32_t)
#define VCSM_BUS_ADDRESS _IOR('I', 0x6a, struct VcsmAddress)
#define CMA_ALLOCATE _IOR('J', 0x5a, struct CmaBlock)
