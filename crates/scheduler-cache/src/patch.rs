//! JSON Patches on a binding, with preconditions.
//!
//! They test the uid and the generation. A resourceVersion precondition would conflict with every
//! status update by another controller.

use berth_api::Binding;
use json_patch::{
    AddOperation, Patch, PatchOperation, RemoveOperation, TestOperation, jsonptr::PointerBuf,
};
use serde::Serialize;
use serde_json::{Value, json};

pub struct BindingPatch {
    has_annotations: bool,
    operations: Vec<PatchOperation>,
}

impl BindingPatch {
    /// Starts a patch that fails with 422 on another object or another generation.
    pub fn new(Binding { metadata, .. }: &Binding) -> Self {
        let has_annotations = metadata.annotations.is_some();
        let mut patch = Self { has_annotations, operations: Vec::new() };
        patch.test("/metadata/uid", &metadata.uid);
        patch.test("/metadata/generation", metadata.generation);
        patch
    }

    /// In the API server, a test for null also passes where the field is absent.
    pub fn test(&mut self, path: &str, value: impl Serialize) {
        let operation = TestOperation { path: to_pointer(path), value: json!(value) };
        self.operations.push(PatchOperation::Test(operation));
    }

    pub fn add(&mut self, path: &str, value: impl Serialize) {
        let operation = AddOperation { path: to_pointer(path), value: json!(value) };
        self.operations.push(PatchOperation::Add(operation));
    }

    pub fn remove(&mut self, path: &str) {
        self.operations.push(PatchOperation::Remove(RemoveOperation { path: to_pointer(path) }));
    }

    /// Adds a field, unless another controller has created it in the meantime.
    pub fn create(&mut self, path: &str, value: impl Serialize) {
        self.test(path, Value::Null);
        self.add(path, value);
    }

    pub fn set_annotation(&mut self, key: &str, value: &str) {
        match self.has_annotations {
            true => self.add(&to_annotation_path(key), value),
            false => self.create("/metadata/annotations", json!({key: value})),
        }
    }

    pub fn remove_annotation(&mut self, key: &str) {
        self.remove(&to_annotation_path(key));
    }

    pub fn build(self) -> Patch {
        Patch(self.operations)
    }
}

/// Paths are literals of this workspace, so an invalid one is a programming error.
#[expect(clippy::expect_used)]
fn to_pointer(path: &str) -> PointerBuf {
    PointerBuf::parse(path).expect("path is a JSON Pointer")
}

fn to_annotation_path(key: &str) -> String {
    PointerBuf::from_tokens(["metadata", "annotations", key]).to_string()
}
