{{- $role := empty .Values.watchNamespace | ternary "ClusterRole" "Role" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "trestle.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "trestle.labels" . | nindent 4 }}
---
# The operator cannot write a spec, list Secrets or create pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ include "trestle.name" . }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "trestle.labels" . | nindent 4 }}
rules:
  - apiGroups: [trestle.dev]
    resources: [tableaccounts, reliableservices]
    verbs: [get, list, watch]
  - apiGroups: [trestle.dev]
    resources: [tableaccounts/status, reliableservices/status]
    verbs: [patch]
  # Some clusters ask for this before an owner reference may set blockOwnerDeletion.
  - apiGroups: [trestle.dev]
    resources: [tableaccounts/finalizers, reliableservices/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch]
  # Some clusters ask for "delete" before an object may be given an owner.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
  # A label says which pods of a ReliableService take storage requests.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ include "trestle.name" . }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "trestle.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ include "trestle.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "trestle.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- if .Values.serviceBinding.enabled }}
---
# Lets a servicebinding.io controller follow a resource's status.binding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-service-binding
  labels:
    {{- include "trestle.labels" . | nindent 4 }}
    servicebinding.io/controller: "true"
rules:
  - apiGroups: [trestle.dev]
    resources: [tableaccounts, reliableservices]
    verbs: [get, list, watch]
{{- end }}
