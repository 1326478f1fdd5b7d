// The Boost.Intrusive containers in the forms that sluice uses. A tag tells an object's hooks apart.
#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

namespace sluice::detail {

namespace bi = boost::intrusive;

template <class Tag>
using ListHook = bi::list_base_hook<bi::tag<Tag>, bi::link_mode<bi::normal_link>>;
template <class T, class Tag>
using List = bi::list<T, bi::base_hook<ListHook<Tag>>, bi::constant_time_size<false>>;

// For objects that leave a list without knowing which one they are on.
template <class Tag>
using LooseHook = bi::list_base_hook<bi::tag<Tag>, bi::link_mode<bi::auto_unlink>>;
template <class T, class Tag>
using LooseList = bi::list<T, bi::base_hook<LooseHook<Tag>>, bi::constant_time_size<false>>;

template <class Tag>
using SetHook = bi::set_base_hook<bi::tag<Tag>, bi::optimize_size<true>>;
template <class T, class Tag, class Less>
using Multiset = bi::multiset<T, bi::base_hook<SetHook<Tag>>, bi::compare<Less>>;

}  // namespace sluice::detail
