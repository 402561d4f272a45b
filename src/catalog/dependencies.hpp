// Finds what lies beneath a view, and which views lie above a table or another object.
//
// As an example, the incremental view `top` reads the plain view `plain`, which joins the partitioned table `sale` to
// the incremental view `low`. That one reads the table `shop`. For `top`, the results are:
//
//   relations_in_rule_of          plain (and top itself, before PostgreSQL 16)
//   tables_named_by               sale, low
//   tables_and_children_named_by  sale, its partitions, low
//   with_relations_beneath        top, sale, its partitions, low, shop
//   base_tables_beneath           sale, its partitions, shop
//   tables_scanned_by             sale, its partitions, low
//   View::upstream                top, sale, its partitions, low, and shop unless low is deferred
//
// What the inlined functions of a view name counts as named by its query: see catalog/bodies.hpp.
//
// Three more walks are about locks. catalog/source_locks.hpp adds the indexes that maintenance may open,
// catalog/view.cpp finds what loading a view opens and stops at cached views, and api/status.cpp follows
// relations_in_rule_of while it locks each relation without waiting.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

struct View;

// The next five read only the system catalogs. They lock no relation of the user's, and work for a view whose query
// cannot be planned. They cannot see an ONLY in the query, and so may return children that the view does not read.

// The relations that the query of a view, plain or materialized, names directly.
std::set<Oid> relations_in_rule_of(Oid view);
// The tables and materialized views that the query names, directly or through plain views.
std::set<Oid> tables_named_by(Oid view);
// The same with their partitions and inheritance children. This includes every table that has capture triggers for
// the view.
std::set<Oid> tables_and_children_named_by(Oid view);
// The views themselves, and the same for each of them and for each incremental view in the result, at any depth.
std::set<Oid> with_relations_beneath(const std::set<Oid>& views);
// The same without the incremental views.
std::set<Oid> base_tables_beneath(const std::set<Oid>& views);

// The relations that the plan of a loaded view scans, with their children unless the query says ONLY. Tables come
// first, and incremental views last. `lock` is taken on the children.
std::vector<Oid> tables_scanned_by(const View& view, LOCKMODE lock = NoLock);

// The rest look upward, and also find views that are not populated. For the loaded views that a write must maintain,
// see readers_of in catalog/view.hpp.

// The view, plain or materialized, that a rule defines. InvalidOid for any other rule.
Oid relation_of_rule(Oid rule);
// The incremental views whose definitions use an object, directly or through plain views, functions and operators.
std::set<Oid> views_using(Oid catalog, Oid object);
// The incremental views that use a table or one of its ancestors, and so may read its rows.
std::set<Oid> views_over(Oid table);
// The incremental views that use a relation, and any other that may use its row type.
std::set<Oid> views_that_may_use_row_of(Oid relation);
// The incremental views that use one of the relations, directly or through each other. With `counts`, only the views
// that it accepts are returned and passed through.
std::set<Oid> views_above(const std::set<Oid>& relations, bool (*counts)(Oid view) = nullptr);

}  // namespace ivm::catalog
