#include "scan/survey.h"
#include "verdict.h"
#include "workload_options.h"

#include <errno.h>

typedef struct {
	const char *namespace;
	bool all_namespaces;
	bool secrets;
	bool minio_preflight;
	StringList ignored;
	Format output;
	WorkloadRules rules;
	KubectlSettings kubectl;
} ScanSettings;

static const Option options[] = {
	{.name = "namespace",
         .letter = 'n',
         .kind = OPTION_TEXT,
         .offset = offsetof(ScanSettings, namespace),
         .value = "NS",
         .help = "The namespace to scan, instead of the context's."},
	{.name = "all-namespaces",
         .letter = 'A',
         .kind = OPTION_FLAG,
         .offset = offsetof(ScanSettings, all_namespaces),
         .help = "Scan every namespace."},
	{.name = "secrets",
         .kind = OPTION_FLAG,
         .offset = offsetof(ScanSettings, secrets),
         .help = "Also read and check the Secrets that the workloads use, and the MinIO Operator's sts-tls."},
	{.name = "minio-preflight",
         .kind = OPTION_FLAG,
         .offset = offsetof(ScanSettings, minio_preflight),
         .help = "Also compare the config.env in each MinIO tenant pod with the one that our sidecar would "
                 "write."},
	{.name = "ignore",
         .kind = OPTION_LIST,
         .offset = offsetof(ScanSettings, ignored),
         .value = "CODE[:SUBJECT]",
         .help = "Leave out the findings with this code, or only those whose subject matches this shell "
                 "pattern.",
         .check = check_ignore_entry},
	{.name = "output",
         .letter = 'o',
         .kind = OPTION_CHOICE,
         .offset = offsetof(ScanSettings, output),
         .value = "FORMAT",
         .help = "How to print the findings.",
         .preset = "text",
         .choices = format_choices},
	{0},
};

/* `remarks` are logged later, so that they do not land on the progress line. */
static int scan(const ScanSettings *settings, Kube *kube, const char *namespace, Findings *findings,
                StringList *remarks, Error *err)
{
	SCOPED(Survey) survey = {.kube = kube,
	                         .namespace = namespace,
	                         .rules = &settings->rules,
	                         .now = time(NULL),
	                         .findings = findings};

	if (survey_start(&survey, err) < 0 || scan_workloads(&survey, err) < 0 ||
	    (settings->secrets && scan_secrets(&survey, err) < 0) ||
	    (settings->minio_preflight &&
	     scan_minio_preflight(&survey, &settings->kubectl, remarks, err) < 0))
		return -1;
	if (survey.workload_count == 0 && namespace)
		*ARRAY_PUSH(remarks->items, remarks->count) =
			xasprintf("saw no StatefulSet in namespace %s; -A scans all namespaces", namespace);
	return 0;
}

static int run(void *arg, const Invocation *invocation, Error *err)
{
	const ScanSettings *settings = arg;
	AUTO(KubectlProxy) proxy = NULL;
	AUTO(char) context_namespace = NULL;
	SCOPED(Findings) findings = {0};
	SCOPED(StringList) remarks = {0};

	if (settings->namespace && settings->all_namespaces)
		return fail(err, EINVAL, "give either --namespace or --all-namespaces");
	if (kubectl_proxy_start(&settings->kubectl, &proxy, err) < 0)
		return -1;
	if (!settings->namespace && !settings->all_namespaces &&
	    kubectl_default_namespace(&settings->kubectl, &context_namespace, err) < 0)
		return -1;
	if (scan(settings, kubectl_proxy_kube(proxy),
	         settings->namespace ? settings->namespace : context_namespace, &findings, &remarks, err) < 0)
		return -1;
	for (size_t i = 0; i < remarks.count; i++)
		log_info(&invocation->log, "%s", remarks.items[i]);
	return print_verdict(&findings, &settings->ignored, settings->output, err);
}

const Command scan_command = {
	.name = "scan",
	.summary = "Check a live cluster once, with nothing installed",
	.description = "Runs the controller's checks through your own kubectl, and changes nothing. What "
		       "your rights do "
		       "not show is listed as unchecked. Exits with 0 when there is no error, 1 when there "
		       "is, and 2 on "
		       "wrong use or when the cluster cannot be read.",
	.examples = "tenantguard scan -A\n"
		    "tenantguard scan -n shop --secrets\n"
		    "tenantguard scan -A --allow-registry registry.example.com --output json\n"
		    "# Before setting OPERATOR_SIDECAR_IMAGE:\n"
		    "tenantguard scan -A --minio-preflight\n",
	.groups = {{options},
                   {workload_options, offsetof(ScanSettings, rules)},
                   {kubectl_options, offsetof(ScanSettings, kubectl)}},
	.settings_size = sizeof(ScanSettings),
	.run = run,
};
