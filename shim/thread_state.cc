#include "shim/thread_state.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>

#include "shim/session.h"

namespace clwatch::shim {
namespace {

pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t key;

void DeleteCaches() {
  while (ThreadCache* cache = this_thread.caches) {
    this_thread.caches = cache->next;
    delete cache;
  }
}

// A call from a later destructor of this thread joins again, and so brings us back here.
void LeaveSession(void*) {
  this_thread.producer.Close();
  this_thread.session = nullptr;
  DeleteCaches();
}

}  // namespace

constinit thread_local ThreadState this_thread [[gnu::tls_model("initial-exec")]];

bool ThreadState::Join() {
  if (joining) return false;
  joining = true;
  const int saved_errno = errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

  session = Session::Start();
  if (session) {
    producer.Attach(&session->segment(), gettid());
    error_number = &errno;
    DeleteCaches();  // After a fork the ids in them are the parent's.
    pthread_once(&key_once, [] { pthread_key_create(&key, LeaveSession); });
    pthread_setspecific(key, this);
  }

  pthread_setcancelstate(cancel_state, nullptr);
  errno = saved_errno;
  joining = false;
  return session != nullptr;
}

}  // namespace clwatch::shim
