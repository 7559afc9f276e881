#include "tenantguard/checks/secret_files.h"

#include "scratch.h"
#include "tenantguard/base/file.h"
#include "tenantguard/pod/secret_folder.h"
#include "tenantguard/sys/loop.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SWAPS 3000

TestSuite(secret, .init = scratch_enter, .fini = scratch_remove);

/* As the kubelet does. Both files hold the generation's name. */
static bool publish(int generation)
{
	static const char *const names[] = {"a", "sub/b"};
	AUTO(char) fresh = xasprintf("..%d", generation);
	AUTO(char) old = xasprintf("..%d", generation - 1);
	AUTO(char) sub = xasprintf("%s/sub", fresh);
	bool done = mkdir(fresh, 0755) == 0 && mkdir(sub, 0755) == 0;
	Error err;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		AUTO(char) path = xasprintf("%s/%s", fresh, names[i]);
		AUTO_FD fd = open(path, O_WRONLY | O_CREAT, 0644);

		done = done && file_write_stream(fd, path, fresh, strlen(fresh), &err) == 0;
	}
	done = done && symlink(fresh, "..data_tmp") == 0 && rename("..data_tmp", "..data") == 0;
	remove_tree(old);
	return done && (generation || (symlink("..data/a", "a") == 0 && symlink("..data/sub", "sub") == 0));
}

Test(secret, generations_never_mix)
{
	size_t reads = 0;
	int status;

	cr_assert(publish(0));
	pid_t writer = fork();
	if (writer == 0) {
		for (int generation = 1; generation <= SWAPS; generation++)
			if (!publish(generation))
				_exit(1);
		_exit(0);
	}
	for (bool running = true; running;) {
		SCOPED(SecretFiles) secret = {0};
		Error err;

		running = waitpid(writer, &status, WNOHANG) == 0;
		if (secret_folder_read(NULL, scratch_path(), &secret, &err) < 0) {
			cr_assert(running && err.code == EAGAIN, "%s", err.text);
			continue;
		}
		if (secret.count != 2 ||
		    strcmp(secret.files[0].content.data, secret.files[1].content.data) != 0)
			cr_assert_fail("a read of %zu files is torn", secret.count);
		reads++;
	}
	cr_expect(status == 0 && reads > 1);
}

Test(secret, comes_whole_from_the_child)
{
	SCOPED(JobRunner) runner = {.timeout = MINUTES(1)};
	SCOPED(SecretFiles) secret = {0};
	Error err;

	cr_assert(publish(0) && mkdir("plain", 0755) == 0 && mkfifo("plain/fifo", 0600) == 0);
	cr_assert_eq(secret_folder_read(&runner, scratch_path(), &secret, &err), 0, "%s", err.text);
	cr_assert(secret.atomic && secret.count == 3 && secret.folders.count == 1);
	cr_expect_str_eq(secret.folders.items[0], "plain");
	cr_expect_str_eq(secret_files_find(&secret, "sub/b")->content.data, "..0");
	cr_expect(S_ISREG(secret_files_find(&secret, "a")->ownership.mode));
	cr_expect_eq(secret_files_find(&secret, "plain/fifo")->error, EINVAL);
	cr_expect(secret_folder_read(&runner, "none", &secret, &err) < 0 && err.code == ENOENT);
}

Test(secret, too_many_keys_are_refused)
{
	AUTO(cJSON) object = cJSON_CreateObject();
	cJSON *data = cJSON_AddObjectToObject(object, "data");
	SCOPED(SecretFiles) secret = {0};
	Error err;

	for (int i = 0; i <= SECRET_MAX_FILES; i++)
		cJSON_AddNullToObject(data, "key");
	cr_assert_lt(secret_files_from_object(object, &secret, &err), 0);
	cr_expect(strstr(err.text, "limit of 200000 keys"));
}
