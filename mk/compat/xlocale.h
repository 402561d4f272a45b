/* A server built against an old glibc includes <xlocale.h>, which glibc has since merged into <locale.h>. */
#include <locale.h>
