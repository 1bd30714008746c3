// A preload that keeps what would survive a power cut, in the folder $POWER_CUT: under contents/
// each file as it was when last synced, and under names/ the entries of each synced folder.

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

static void KeepNames(DIR* folder) {
  for (const struct dirent* entry; (entry = readdir(folder));) {
    char kept[PATH_MAX];
    snprintf(kept, sizeof kept, "%s/names/%s", getenv("POWER_CUT"), entry->d_name);
    const int file = open(kept, O_WRONLY | O_CREAT, 0600);
    if (file >= 0) close(file);
  }
  closedir(folder);
}

// Trace files only grow, so two that sync one file at once write the same bytes.
static void KeepContents(const char* path) {
  char kept[PATH_MAX];
  snprintf(kept, sizeof kept, "%s/contents%s", getenv("POWER_CUT"), strrchr(path, '/'));
  const int from = open(path, O_RDONLY);
  const int to = open(kept, O_WRONLY | O_CREAT, 0600);
  sendfile(to, from, NULL, INT_MAX);
  close(from);
  close(to);
}

int fdatasync(int fd) {
  char link[64];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) <= 0) abort();
  DIR* folder = opendir(path);
  if (folder) {
    KeepNames(folder);
  } else {
    KeepContents(path);
  }
  return (int)syscall(SYS_fdatasync, fd);
}
