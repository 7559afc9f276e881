/* Judges a probed folder that the application must write. Pure. */
#pragma once

#include "tenantguard/findings.h"
#include "tenantguard/path_probe.h"
#include "tenantguard/profile.h"

/* PathNotWritable, PathNotReadable, VolumeFull and ModeTooOpen. A NULL profile is the generic one. */
void check_writable(const char *path, const PathProbe *probe, const Profile *profile, const AppUser *app_user,
                    Findings *findings);
