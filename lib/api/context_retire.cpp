// Flushing a datum, and retiring it, which is a flush followed by a command.
#include <memory>
#include <new>

#include "api/blocking.hpp"
#include "api/draft.hpp"

namespace sluice {
namespace detail {
namespace {

Ticket refuse(Core& core, const Status& reason, Done done, Caller caller) {
  const Scope scope;
  Draft draft(scope, core, {}, Request::Kind::flush, {}, caller);
  draft->handoff.done = std::move(done);
  draft.refuse(reason);
  return draft.send();
}

// A retire's flush does all the waiting for the caller's grants, so that its ticket can still withdraw it
// then.
Ticket start_flush(Core& core, const Data& data, Done done, Caller caller, bool retiring = false) {
  Datum& datum = *Internals::datum(data);
  const Place home =
      datum.shape().home() == Home::device ? Place::device(datum.shape().home_device()) : Place{};
  const Scope scope;
  Draft draft(scope, core, home, Request::Kind::flush, {}, caller);
  draft->follows_readers = retiring;
  draft->handoff.done = std::move(done);
  return draft.send({read(data)});
}

Ticket checked_flush(Core& core, const Data& data, Done done, Caller caller) {
  Result<Datum*> datum = find_datum(core, Internals::datum(data));
  if (!datum) return refuse(core, datum.status(), std::move(done), caller);
  if (const Verdict verdict = (*datum)->admits_flush(); verdict != Verdict::go) {
    return refuse(core, refusal({}, **datum, verdict), std::move(done), caller);
  }
  return start_flush(core, data, std::move(done), caller);
}

// What the two halves of a retire share.
struct Retirement {
  void report(const Status& outcome) {
    if (done) {
      std::exchange(done, {})(outcome);
    } else if (!outcome && outcome.code() != Code::cancelled) {
      core.note_unheard(outcome);
    }
  }
  // The datum stays as it was.
  void give_up(const Status& failure) {
    Internals::datum(data)->cancel_retire();
    report(failure);
  }

  Core& core;
  Data data;
  Done done;
  Caller caller;
};

// Drops the value and waits for the home to be free. `earlier` is what became of the value.
Ticket start_release(const std::shared_ptr<Retirement>& retirement, Status earlier) {
  const Scope scope;
  Draft draft(scope, retirement->core, {}, Request::Kind::retire, {}, retirement->caller);
  draft->duty = Request::Duty::retire;
  draft->handoff.done = [retirement, earlier = std::move(earlier)](const Status& outcome) {
    outcome.ok() ? retirement->report(earlier) : retirement->give_up(outcome);
  };
  return draft.send({read(retirement->data)});
}

Ticket flush_and_release(const std::shared_ptr<Retirement>& retirement) {
  const auto then_release = [retirement](const Status& flushed) {
    const Code code = flushed.code();
    if (code != Code::ok && code != Code::no_value && code != Code::poisoned && code != Code::data_lost) {
      return retirement->give_up(flushed);
    }
    try {
      start_release(retirement, code == Code::no_value ? Status{} : flushed);
    } catch (const std::bad_alloc&) {
      retirement->give_up(bare_failure(Code::out_of_host_memory));
    }
  };
  return start_flush(retirement->core, retirement->data, then_release, retirement->caller, true);
}

Ticket start_retire(Core& core, const Data& data, Retire how, Done done, Caller caller) {
  Result<Datum*> datum = find_datum(core, Internals::datum(data));
  if (!datum) return refuse(core, datum.status(), std::move(done), caller);
  if (!(*datum)->begin_retire()) {
    return refuse(core, refusal({}, **datum, Verdict::retired), std::move(done), caller);
  }
  core.note_dropped(**datum);
  try {
    const auto retirement = std::make_shared<Retirement>(Retirement{core, data, std::move(done), caller});
    return how == Retire::drop ? start_release(retirement, {}) : flush_and_release(retirement);
  } catch (...) {
    (*datum)->cancel_retire();
    throw;
  }
}

}  // namespace
}  // namespace detail

using detail::Caller;

Ticket Context::flush(const Data& data, Done done) {
  return detail::checked_flush(*core_, data, std::move(done), Caller::user);
}

Status Context::flush_blocking(const Data& data, Timeout timeout) {
  return detail::await<Status>(*core_, timeout, [&](Done done) {
    return detail::checked_flush(*core_, data, std::move(done), Caller::sluice);
  });
}

Ticket Context::retire(const Data& data, Retire how, Done done) {
  return detail::start_retire(*core_, data, how, std::move(done), Caller::user);
}

Status Context::retire_blocking(const Data& data, Retire how, Timeout timeout) {
  return detail::await<Status>(*core_, timeout, [&](Done done) {
    return detail::start_retire(*core_, data, how, std::move(done), Caller::sluice);
  });
}

}  // namespace sluice
