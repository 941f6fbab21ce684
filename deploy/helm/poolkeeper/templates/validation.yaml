{{- /* Rejects combinations of values that pass the schema, but in which a value would be ignored or cannot work. */ -}}
{{- with .Values.cloud }}
{{- if and (eq $.Values.mode "job") (not $.Values.guard) (or .gke .eks .aks .definitions) }}
{{- fail "cloud.gke, cloud.eks, cloud.aks and cloud.definitions have no effect with mode=job and no guard, because `apply` reads pool definitions only for the guard: set guard=true, use another mode, or remove them" }}
{{- end }}
{{- if and (or .gkeEndpoint .gkeAnonymous) (not .gke) }}
{{- fail "cloud.gkeEndpoint and cloud.gkeAnonymous need cloud.gke" }}
{{- end }}
{{- if and .eksEndpoint (not .eks) }}
{{- fail "cloud.eksEndpoint needs cloud.eks" }}
{{- end }}
{{- if and (or .aksEndpoint .aksAnonymous) (not .aks) }}
{{- fail "cloud.aksEndpoint and cloud.aksAnonymous need cloud.aks" }}
{{- end }}
{{- if and .cluster (not .definitions) }}
{{- fail "cloud.cluster needs cloud.definitions" }}
{{- end }}
{{- end }}
{{- if and .Values.deployment.observe (has .Values.mode (list "daemonset" "job")) }}
{{- fail (print "deployment.observe needs mode=deployment: mode=" .Values.mode " would write to nodes") }}
{{- end }}
{{- if and (include "poolkeeper.isOneShot" .) (or .Values.monitoring.podMonitor.enabled .Values.monitoring.prometheusRule.enabled) }}
{{- fail (print "monitoring needs mode=deployment or mode=daemonset: a " .Values.mode " serves no metrics") }}
{{- end }}
{{- range $value := list "guard" "rollouts" }}
{{- if and (get $.Values $value) (not $.Values.rbac.listPods) }}
{{- fail (print $value " needs rbac.listPods, because it judges a revision by the pods that it affects") }}
{{- end }}
{{- end }}
{{- if and (not .Values.guard) (has "--guard" .Values.extraArgs) }}
{{- fail "--guard in extraArgs would hold every edit, because it grants no read rights: set guard=true instead" }}
{{- end }}
{{- if and .Values.guard .Values.prune (eq .Values.mode "daemonset") }}
{{- fail "prune has no effect with guard and mode=daemonset, because agents never prune under the guard: turn prune off and run `poolkeeper release POLICY` after you delete a policy, or use mode=deployment" }}
{{- end }}
{{- range $name, $spec := include "poolkeeper.withoutNulls" .Values.policies | fromJson }}
{{- if not (or (hasKey $spec "pools") (hasKey $spec "names") (hasKey $spec "selector")) }}
{{- fail (print "policies." $name " needs pools, names or a selector: to remove the policy, set policies." $name " itself to null") }}
{{- end }}
{{- if and (hasKey $spec "rollout") (not $.Values.rollouts) }}
{{- fail (print "policies." $name ".rollout needs rollouts=true, which lets the leader or the observer read what it needs to decide on each step") }}
{{- end }}
{{- end }}
