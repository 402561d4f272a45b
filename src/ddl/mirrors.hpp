// What commands mean for mirrors. One that may change a mirror's rows or columns without firing its trigger asks for a
// resync, and a view that stops being incremental ends its mirrors.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

void before_mirror_command(const Command& command);
// Takes the arguments of the object access hook. It also acts when event triggers are off.
void observe_mirrors(ObjectAccessType access, Oid catalog, Oid object, int column);
void after_mirror_command(const Command& command);

}  // namespace ivm::ddl
