//! Gives the StatefulSet the spec's settings.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Secret;

use super::error::Error;
use super::pass::Pass;
use crate::objects;
use crate::owner::PartitionName;
use crate::template::Template;

impl Pass<'_> {
    /// `key_mark` is that of the key that a pod gets if it starts now.
    pub(super) async fn apply_set(
        &self,
        name: PartitionName<'_>,
        existing: Option<&StatefulSet>,
        key_mark: &str,
    ) -> Result<StatefulSet, Error> {
        let (mut spec, settings) = (self.spec.clone(), &self.context.settings);
        if existing.is_none() {
            // One that is made again goes on where the last one was.
            let at_first = if spec.hibernated { 0 } else { spec.replicas };
            spec.replicas = self.status.replicas.unwrap_or(at_first);
            spec.image = spec.image.or_else(|| self.status.image.clone());
            self.check_claims(name, 0..spec.replicas).await?;
        }
        let template = match self.template {
            Some(template) => Template::read(template, name.owner)?,
            None => Template::of_options(&spec.pod.clone().unwrap_or_default())?,
        };
        let mut wanted =
            objects::stateful_set(name, &spec, &template, key_mark, settings, existing);

        let record = self.objects.get::<Secret>(&name.template_record()).await?;
        let chosen = objects::pod_settings(&wanted, &spec, self.template, key_mark, settings);
        let is_recorded = objects::keep_template(&mut wanted, record.as_ref(), &chosen);
        let set = self.objects.apply_over(existing, &wanted).await?;
        // Afterwards, so that a template that is refused does not displace the one that runs.
        if !is_recorded {
            let new = objects::template_record(name, &wanted, &chosen);
            self.objects.apply_over(record.as_ref(), &new).await?;
        }
        Ok(set)
    }
}
